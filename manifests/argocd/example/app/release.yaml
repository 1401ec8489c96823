# What users talk to. It gets the candidate's pod template, once the gate has passed.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: faq-bot
  labels:
    evalkeeper.dev/gated: "true"
  annotations:
    argocd.argoproj.io/sync-wave: "0"
spec:
  replicas: 1
  selector:
    matchLabels: {app: faq-bot}
  template:
    metadata:
      labels: {app: faq-bot}
      annotations:
        evalkeeper.dev/model: FROM-THE-CANDIDATE
    spec: {}  # from the candidate
---
apiVersion: v1
kind: Service
metadata:
  name: faq-bot
  annotations:
    argocd.argoproj.io/sync-wave: "0"
spec:
  selector: {app: faq-bot}
  ports:
    - port: 8000
