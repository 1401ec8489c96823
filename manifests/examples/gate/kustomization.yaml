apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - evals.yaml
configMapGenerator:
  - {name: faq-bot-prompt, files: [prompt.txt]}
  - {name: faq-questions, files: [golden.csv]}
components:
  # So that the EvalDataset follows the hash in its ConfigMap's name. Copy it too, or correct this path.
  - ../../kustomize
