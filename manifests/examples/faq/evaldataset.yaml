apiVersion: evalkeeper.dev/v1alpha1
kind: EvalDataset
metadata:
  name: golden
spec:
  project: support-bot
  # Forty made-up questions to a made-up shop, model-written and model-labelled.
  configMapRef: {name: golden, key: golden.csv}
  columns: {prompt: question}
