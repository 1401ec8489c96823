apiVersion: apps/v1
kind: Deployment
metadata:
  name: rag
spec:
  replicas: 1
  selector:
    matchLabels: {app: rag}
  template:
    metadata:
      labels:
        app: rag
        evalkeeper.dev/gate: rag
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: rag
          # Not a registry's name: build the image, and set yours with kustomize's `images`.
          image: localhost/evalkeeper:0.2.0
          command: [python, -m, evalkeeper.sandbox.rag_service, --host=0.0.0.0, --port=8080]
          env:
            - name: RELEASE
              value: "1.0"  # "2.0" also searches archived pages, and is held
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
  name: rag
spec:
  selector: {app: rag}
  ports:
    - port: 8080
