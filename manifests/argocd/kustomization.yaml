# Add this to the kustomization that installs Argo CD. Without it, a hook passes at once, and no verdict shows.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: argocd-cm.yaml
    target: {kind: ConfigMap, name: argocd-cm}
