# The operator with the built-in platform. Both read the Secret evalkeeper-token, which you create.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: evalkeeper-system
labels:
  - pairs:
      app.kubernetes.io/name: evalkeeper
    includeTemplates: true
resources:
  - ../base
  - platform.yaml
  - row-readers.yaml
configMapGenerator:
  - name: evalkeeper
    literals:
      - AIP_API_URL=http://evalkeeper-platform:8000
