# docs/deploy.md says how to make the files that are named here.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [server.yaml, scaling.yaml, network.yaml]
images:
  - {name: statelock, newName: registry.example.com/statelock, newTag: 0.1.0}
# A change to any of these files rolls the pods.
configMapGenerator:
  - name: statelock-policy
    files: [policy.yaml]
secretGenerator:
  - name: statelock-keys
    files: [keys.yaml, signing.key, saved-sessions.key]
  - name: statelock-settings
    envs: [secrets.env]
