apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../faq  # for the dataset and the bot that is serving
  - evalconnection.yaml
  - evals.yaml
