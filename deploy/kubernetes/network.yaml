# Pods of this namespace with the label statelock/role=agent reach Statelock and the cluster's DNS, and nothing else.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: agents-reach-only-statelock
spec:
  podSelector:
    matchLabels: {statelock/role: agent}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: statelock}
      ports: [{protocol: TCP, port: 8000}]
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
          podSelector:
            matchLabels: {k8s-app: kube-dns}
      ports: [{protocol: UDP, port: 53}, {protocol: TCP, port: 53}]
---
# Statelock hears only from agents, from its other replicas, and from the namespaces that are labelled for it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: statelock-callers
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: statelock}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {statelock/role: agent}
        - podSelector:
            matchLabels: {app.kubernetes.io/name: statelock}
        - namespaceSelector:
            matchLabels: {statelock/ingress: "true"}
      ports: [{protocol: TCP, port: 8000}]
    - from:
        - namespaceSelector:
            matchLabels: {statelock/metrics: "true"}
      ports: [{protocol: TCP, port: 9464}]
