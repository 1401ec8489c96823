apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - evals.yaml
configMapGenerator:
  # Its name ends in a hash of the prompt, so a new prompt changes the Deployment. A fixed name is gated too.
  - name: faq-bot-prompt
    files: [prompt.txt]
  # The EvalDataset follows a change in place. With a hash, it needs the component manifests/kustomize.
  - name: faq-questions
    files: [golden.csv]
    options: {disableNameSuffixHash: true}
