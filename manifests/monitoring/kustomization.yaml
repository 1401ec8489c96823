# For the Prometheus Operator, and for Grafana's dashboard sidecar.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: evalkeeper-system
labels:
  - pairs:
      app.kubernetes.io/name: evalkeeper
resources:
  - servicemonitor.yaml
  - alerts.yaml
configMapGenerator:
  - name: evalkeeper-dashboard
    files: [evalkeeper.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
