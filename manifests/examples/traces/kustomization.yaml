apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - evaldataset.yaml
  - metricconfigs.yaml
  - evalconfigs.yaml
  - evalruns.yaml
configMapGenerator:
  - {name: support-traces, files: [traces.json]}
components:
  # So that the EvalDataset follows the hash in its ConfigMap's name.
  - ../../kustomize
