apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: evalkeeper-platform
  labels:
    app.kubernetes.io/name: evalkeeper
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: evalkeeper
      app.kubernetes.io/component: platform
