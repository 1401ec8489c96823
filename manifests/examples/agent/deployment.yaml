apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
spec:
  replicas: 1
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels:
        app: agent
        evalkeeper.dev/gate: agent
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agent
          # Not a registry's name: build the image, and set yours with kustomize's `images`.
          image: localhost/evalkeeper:0.2.0
          command: [python, -m, evalkeeper.sandbox.agent_service, --host=0.0.0.0, --port=8080]
          env:
            - name: RELEASE
              value: "1.0"  # "2.0" cancels orders that it should refund, and is held
          ports:
            - containerPort: 8080
          readinessProbe:
            httpGet: {path: /healthz, port: 8080}
            periodSeconds: 2
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: agent
spec:
  selector: {app: agent}
  ports:
    - port: 8080
