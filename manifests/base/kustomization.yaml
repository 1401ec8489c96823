apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: evalkeeper-system
labels:
  - pairs:
      app.kubernetes.io/name: evalkeeper
    includeTemplates: true
resources:
  - ../../crds
  - namespace.yaml
  - user-roles.yaml
  - ../operator
