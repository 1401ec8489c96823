# Makes kustomize rewrite the names that evalkeeper's kinds refer to, after a generator's hash, a namePrefix or a nameSuffix.
# List this folder under `components`, once, in the base. Overlays inherit it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configurations:
  - name-references.yaml
