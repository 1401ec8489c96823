# Never applied: kustomization.yaml appends this entry to resource.links in argocd-cm.
apiVersion: v1
kind: ConfigMap
metadata:
  name: evalkeeper-argocd-links
  annotations:
    config.kubernetes.io/local-config: "true"
data:
  # The two comments in the URL mark the part that manifests/dashboard-url replaces.
  links: |
    - title: Open in evalkeeper
      url: '{{/*evalkeeper*/}}http://localhost:8484{{/*evalkeeper*/}}/namespaces/{{.resource.metadata.namespace}}/{{if eq .resource.kind "EvalGate"}}gates{{else if eq .resource.kind "EvalRun"}}runs{{else}}configs{{end}}/{{.resource.metadata.name}}'
      icon.class: fa-chart-line
      if: resource.apiVersion startsWith "evalkeeper.dev/" && resource.kind in ["EvalGate", "EvalRun", "EvalConfig"]
