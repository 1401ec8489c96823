# Three releases of the demo's FAQ bot, which the EvalConnections of ../faq and ../baseline name.
apiVersion: v1
kind: Namespace
metadata:
  name: faq-demo
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: bot-v1, namespace: faq-demo}
spec:
  selector:
    matchLabels: {app: bot-v1}
  template:
    metadata:
      labels: {app: bot-v1}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: bot
          image: localhost/evalkeeper:0.2.0
          command: [python, -m, evalkeeper.sandbox.bot, --host=0.0.0.0, --port=8000, --release=1.0]
          readinessProbe:
            httpGet: {path: /healthz, port: 8000}
            periodSeconds: 2
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata: {name: bot-v1, namespace: faq-demo}
spec:
  selector: {app: bot-v1}
  ports:
    - port: 8000
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: bot-v1-2, namespace: faq-demo}
spec:
  selector:
    matchLabels: {app: bot-v1-2}
  template:
    metadata:
      labels: {app: bot-v1-2}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: bot
          image: localhost/evalkeeper:0.2.0
          command: [python, -m, evalkeeper.sandbox.bot, --host=0.0.0.0, --port=8000, --release=1.2]
          readinessProbe:
            httpGet: {path: /healthz, port: 8000}
            periodSeconds: 2
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata: {name: bot-v1-2, namespace: faq-demo}
spec:
  selector: {app: bot-v1-2}
  ports:
    - port: 8000
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: bot-v2, namespace: faq-demo}
spec:
  selector:
    matchLabels: {app: bot-v2}
  template:
    metadata:
      labels: {app: bot-v2}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: bot
          image: localhost/evalkeeper:0.2.0
          command: [python, -m, evalkeeper.sandbox.bot, --host=0.0.0.0, --port=8000, --release=2.0]
          readinessProbe:
            httpGet: {path: /healthz, port: 8000}
            periodSeconds: 2
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata: {name: bot-v2, namespace: faq-demo}
spec:
  selector: {app: bot-v2}
  ports:
    - port: 8000
