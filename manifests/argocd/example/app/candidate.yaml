# What is up for release. It takes no user traffic. Change the model or the image here, and nowhere else.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: faq-bot-candidate
  annotations:
    argocd.argoproj.io/sync-wave: "-2"
spec:
  replicas: 1
  selector:
    matchLabels: {app: faq-bot-candidate}
  template:
    metadata:
      labels: {app: faq-bot-candidate}
      annotations:
        evalkeeper.dev/model: faq-bot-1.0
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: bot
          image: localhost/evalkeeper:0.1.0
          command: [python, -m, evalkeeper.sandbox.bot, --host=0.0.0.0, --port=8000, --release=$(MODEL)]
          env:
            - name: MODEL
              valueFrom:
                fieldRef: {fieldPath: "metadata.annotations['evalkeeper.dev/model']"}
          readinessProbe:
            httpGet: {path: /healthz, port: 8000}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: faq-bot-candidate
  annotations:
    argocd.argoproj.io/sync-wave: "-2"
spec:
  selector: {app: faq-bot-candidate}
  ports:
    - port: 8000
