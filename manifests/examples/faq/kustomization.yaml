apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - evaldataset.yaml
  - evalconnections.yaml
  - metricconfig.yaml
  - evalconfigs.yaml
  - evalruns.yaml
configMapGenerator:
  - {name: golden, files: [golden.csv]}
components:
  # So that the EvalDataset follows the hash in its ConfigMap's name.
  - ../../kustomize
