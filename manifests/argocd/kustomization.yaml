# Add this to the kustomization that installs Argo CD. Without it, a hook passes at once, and no verdict shows.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: argocd-cm.yaml
    target: {kind: ConfigMap, name: argocd-cm}
resources:
  - links.yaml
# Appended, since a patch would replace the links that argocd-cm already has.
replacements:
  - source: {kind: ConfigMap, name: evalkeeper-argocd-links, fieldPath: data.links}
    targets:
      - select: {kind: ConfigMap, name: argocd-cm}
        fieldPaths: ["data.[resource.links]"]
        options: {create: true, delimiter: "\n", index: 100000}
