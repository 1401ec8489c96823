apiVersion: v1
kind: Service
metadata:
  name: evalkeeper
  labels:
    app.kubernetes.io/component: operator
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: evalkeeper
    app.kubernetes.io/component: operator
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: evalkeeper
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: evalkeeper
      app.kubernetes.io/component: operator
  endpoints:
    - port: metrics
      # `namespace` is then the object's, and not the operator's.
      honorLabels: true
