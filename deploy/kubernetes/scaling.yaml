apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: statelock
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: statelock}
  minReplicas: 2
  maxReplicas: 10
  # A session that waits for its model takes memory and no processor.
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
    - type: Resource
      resource:
        name: memory
        target: {type: Utilization, averageUtilization: 30}
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - {type: Pods, value: 1, periodSeconds: 300}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: statelock
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: statelock}
