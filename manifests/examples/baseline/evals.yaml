# The bot in the second run clears the threshold, but has fallen behind the first.
apiVersion: evalkeeper.dev/v1alpha1
kind: EvalConfig
metadata:
  name: faq-quality
spec:
  content:
    version: "1"
    project: support-bot
    config_spec:
      - {type: dataset, key: dataset, display_name: Dataset, default_value: golden@v1}
      - {type: model, key: model, display_name: Model under test}
    dataset: "<< config.dataset >>"
    connection_id: "<< config.model >>"
    metrics: [llm.rouge, llm.bleu]
    thresholds: {llm.rouge: 0.75}
---
apiVersion: evalkeeper.dev/v1alpha1
kind: EvalRun
metadata:
  name: serving
spec:
  configRef: {name: faq-quality}
  config: {model: bot-v1}
---
apiVersion: evalkeeper.dev/v1alpha1
kind: EvalRun
metadata:
  name: slipped
spec:
  configRef: {name: faq-quality}
  config: {model: bot-v1.2}
  baseline:
    runRef: {name: serving}
    maxRegression: {llm.rouge: 0.02}
