# Add this beside manifests/argocd if a gated application has a later sync wave or a PostSync hook. Argo CD waits for a
# Suspended Deployment before it looks at failures, so a rejected release would keep such a sync running for good.
# It replaces the health check of every Deployment. Apart from a hold, it follows the built-in one.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: argocd-cm.yaml
    target: {kind: ConfigMap, name: argocd-cm}
