# Replicas share the database and the bucket. Each has a volume of its own, from which evidence goes to the bucket.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: statelock
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: statelock}
  serviceName: statelock
  podManagementPolicy: Parallel
  template:
    metadata:
      labels: {app.kubernetes.io/name: statelock}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      automountServiceAccountToken: false
      # Otherwise the Service puts variables such as STATELOCK_PORT among the settings.
      enableServiceLinks: false
      # STATELOCK_DRAIN_TIMEOUT, and time to close the evidence.
      terminationGracePeriodSeconds: 630
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        # deploy/seccomp.json, in /var/lib/kubelet/seccomp on each node.
        seccompProfile: {type: Localhost, localhostProfile: statelock.json}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: statelock}
      containers:
        - name: statelock
          image: statelock
          ports:
            - {name: http, containerPort: 8000}
            - {name: metrics, containerPort: 9464}
          envFrom:
            - secretRef: {name: statelock-settings}
          env:
            # Named here so that a pod does not start without them, and act alone.
            - name: STATELOCK_DATABASE_URL
              valueFrom:
                secretKeyRef: {name: statelock-settings, key: STATELOCK_DATABASE_URL}
            - name: STATELOCK_S3_BUCKET
              valueFrom:
                secretKeyRef: {name: statelock-settings, key: STATELOCK_S3_BUCKET}
            - {name: STATELOCK_POLICY_FILE, value: /app/policies/policy.yaml}
            - {name: STATELOCK_AUTH_KEYS_FILE, value: /app/keys/keys.yaml}
            - {name: STATELOCK_SAVED_SESSIONS_KEY_FILE, value: /app/keys/saved-sessions.key}
            - {name: STATELOCK_METRICS_ADDRESS, value: ":9464"}
            - {name: STATELOCK_LOG_FORMAT, value: json}
            - {name: STATELOCK_DRAIN_TIMEOUT, value: "600"}
            # Keep this in step with the memory below.
            - {name: STATELOCK_MAX_SESSIONS, value: "12"}
          resources:
            requests: {cpu: "2", memory: 6Gi}
            limits: {memory: 6Gi}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 4
            failureThreshold: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # The Service needs a moment to stop sending new sessions here.
            preStop:
              exec: {command: [sleep, "5"]}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: policy, mountPath: /app/policies, readOnly: true}
            - {name: keys, mountPath: /app/keys, readOnly: true}
            - {name: evidence, mountPath: /app/artifacts}
            - {name: temporary, mountPath: /tmp}
      volumes:
        - name: policy
          configMap: {name: statelock-policy}
        - name: keys
          secret: {secretName: statelock-keys, defaultMode: 288} # 0440
        - name: temporary
          emptyDir: {sizeLimit: 20Gi}
  volumeClaimTemplates:
    - metadata: {name: evidence}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: statelock
spec:
  selector: {app.kubernetes.io/name: statelock}
  ports:
    - {name: http, port: 8000, targetPort: http}
