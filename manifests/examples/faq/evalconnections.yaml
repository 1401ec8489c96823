# The bots of ../in-cluster/bots.yaml.
apiVersion: evalkeeper.dev/v1alpha1
kind: EvalConnection
metadata:
  name: bot-v1
spec:
  url: http://bot-v1.faq-demo.svc:8000/v1
  model: faq-bot
---
apiVersion: evalkeeper.dev/v1alpha1
kind: EvalConnection
metadata:
  name: bot-v2
spec:
  url: http://bot-v2.faq-demo.svc:8000/v1
  model: faq-bot
