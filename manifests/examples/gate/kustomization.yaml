apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - evals.yaml
configMapGenerator:
  # Its name ends in a hash of the prompt, so a new prompt starts a rollout.
  - name: faq-bot-prompt
    files: [prompt.txt]
    options:
      # While a release is held, the serving one still needs its own prompt to start a pod. Argo CD would prune it.
      annotations:
        argocd.argoproj.io/sync-options: Prune=false
        argocd.argoproj.io/compare-options: IgnoreExtraneous
  # The EvalDataset follows a change in place. With a hash, it needs the component manifests/kustomize.
  - name: faq-questions
    files: [golden.csv]
    options: {disableNameSuffixHash: true}
