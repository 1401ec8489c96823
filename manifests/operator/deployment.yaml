apiVersion: apps/v1
kind: Deployment
metadata:
  name: evalkeeper
  labels:
    app.kubernetes.io/component: operator
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: evalkeeper
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        app.kubernetes.io/component: operator
    spec:
      serviceAccountName: evalkeeper
      enableServiceLinks: false
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: evalkeeper
              app.kubernetes.io/component: operator
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          # Not a registry's name: build the image, and set yours with kustomize's `images`.
          image: localhost/evalkeeper:0.2.0
          args:
            - operator
            - --leader-elect
            - --metrics-address=0.0.0.0
            - --metrics-port=8080
            - --webhook-address=0.0.0.0
            - --webhook-port=10250
            - --shutdown-delay=5
          envFrom:
            # The default platform: AIP_API_URL, and AIP_WORKSPACE_ID if there is one.
            - configMapRef: {name: evalkeeper, optional: true}
          env:
            - {name: AIP_TOKEN_FILE, value: /var/run/evalkeeper/token}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: webhooks, containerPort: 10250}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          # So that `evalkeeper doctor` and `kubectl describe` show why it exited.
          terminationMessagePolicy: FallbackToLogsOnError
          # For 10,000 objects: see docs/performance.md.
          resources:
            requests: {cpu: 100m, memory: 192Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: token, mountPath: /var/run/evalkeeper, readOnly: true}
      volumes:
        - name: token
          secret: {secretName: evalkeeper-token, defaultMode: 0440, optional: true}
---
apiVersion: v1
kind: Service
metadata:
  name: evalkeeper-webhooks
spec:
  selector:
    app.kubernetes.io/name: evalkeeper
    app.kubernetes.io/component: operator
  ports:
    # The target is a name, so a pod of an earlier release, which has no such port, is no endpoint.
    - {name: webhooks, port: 443, targetPort: webhooks}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: evalkeeper
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: evalkeeper
      app.kubernetes.io/component: operator
