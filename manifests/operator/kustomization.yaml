# The operator alone. Install ../base, ../platform or ../namespaced, which build on it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs:
      app.kubernetes.io/name: evalkeeper
    includeTemplates: true
resources:
  - rbac.yaml
  - deployment.yaml
  - webhooks.yaml
  - webhook-rights.yaml
