apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: evalkeeper-platform
  annotations:
    # It holds every run and frozen config.
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: evalkeeper-platform
spec:
  selector:
    app.kubernetes.io/name: evalkeeper
    app.kubernetes.io/component: platform
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: evalkeeper-platform
  labels:
    app.kubernetes.io/component: platform
spec:
  # One process owns the SQLite file.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: evalkeeper
      app.kubernetes.io/component: platform
  template:
    metadata:
      labels:
        app.kubernetes.io/component: platform
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: platform
          image: localhost/evalkeeper:0.2.0
          args: [platform, serve, --host=0.0.0.0, --port=8000, --data-dir=/data]
          envFrom:
            # The variables that connections name in api_key_env.
            - secretRef: {name: evalkeeper-model-keys, optional: true}
          env:
            - {name: AIP_TOKEN_FILE, value: /var/run/evalkeeper/token}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            requests: {cpu: 250m, memory: 384Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: token, mountPath: /var/run/evalkeeper, readOnly: true}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: evalkeeper-platform}
        - name: tmp
          emptyDir: {}
        - name: token
          secret: {secretName: evalkeeper-token, defaultMode: 0440}
