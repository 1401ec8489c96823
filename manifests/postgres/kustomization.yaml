# The built-in platform as two replicas on a PostgreSQL of your own.
# Beside evalkeeper-token, create the Secret evalkeeper-database, with the connection URL under the key `url`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: evalkeeper-system
resources:
  - ../platform
  - disruption-budget.yaml
patches:
  - path: replicas.yaml
  - patch: |
      $patch: delete
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: evalkeeper-platform}
