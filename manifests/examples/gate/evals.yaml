apiVersion: evalkeeper.dev/v1alpha1
kind: EvalDataset
metadata:
  name: faq-questions
spec:
  project: faq-bot
  # Forty made-up questions to a made-up shop, model-written and model-labelled.
  configMapRef: {name: faq-questions, key: golden.csv}
  columns: {prompt: question}
---
apiVersion: evalkeeper.dev/v1alpha1
kind: EvalConnection
metadata:
  name: faq-bot
spec:
  # The gate puts its candidate pod's address in place of this host and port.
  url: http://faq-bot:8000/v1
  model: faq-bot
---
apiVersion: evalkeeper.dev/v1alpha1
kind: EvalConfig
metadata:
  name: faq-answers
spec:
  content:
    version: "1"
    project: faq-bot
    dataset: faq-questions
    connection_id: faq-bot
    metrics: [llm.rouge]
    thresholds: {llm.rouge: 0.8}
---
apiVersion: evalkeeper.dev/v1alpha1
kind: EvalGate
metadata:
  name: faq-bot
spec:
  targetRef: {name: faq-bot}
  configRefs:
    - name: faq-answers
