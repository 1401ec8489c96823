{{- if .Values.dashboard.enabled }}
{{- $values := .Values.dashboard }}
{{- $pod := dict "root" . "component" "dashboard" "values" $values }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "evalkeeper.metadata" (list . "evalkeeper-dashboard-kubeconfig") | nindent 2 }}
data:
  # It names the API server, and no user.
  kubeconfig: |
    current-context: cluster
    contexts:
      - {name: cluster, context: {cluster: cluster, namespace: {{ .Release.Namespace | quote }}}}
    clusters:
      - {name: cluster, cluster: {server: "https://kubernetes.default.svc", certificate-authority: ca.crt}}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "evalkeeper.metadata" (list . "evalkeeper-dashboard") | nindent 2 }}
spec:
  selector:
    {{- include "evalkeeper.selector" "dashboard" | nindent 4 }}
  ports:
    - {name: web, port: 8484, targetPort: web}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "evalkeeper.metadata" (list . "evalkeeper-dashboard" (dict "app.kubernetes.io/component" "dashboard")) | nindent 2 }}
spec:
  # Only the process that sealed a sign-in cookie can open it.
  replicas: 1
  selector:
    matchLabels:
      {{- include "evalkeeper.selector" "dashboard" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "evalkeeper.podLabels" $pod | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      {{- include "evalkeeper.pod" $pod | nindent 6 }}
      containers:
        - name: dashboard
          {{- include "evalkeeper.container" $pod | nindent 10 }}
          args: [dashboard, --caller-tokens, --host=0.0.0.0, --port=8484]
          env:
            - {name: KUBECONFIG, value: /var/run/evalkeeper/kubeconfig}
          ports:
            - {name: web, containerPort: 8484}
          startupProbe:
            httpGet: {path: /healthz, port: web}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: web}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /healthz, port: web}
            timeoutSeconds: 5
          volumeMounts:
            - {name: cluster, mountPath: /var/run/evalkeeper, readOnly: true}
      volumes:
        - name: cluster
          projected:
            sources:
              - configMap: {name: evalkeeper-dashboard-kubeconfig}
              - configMap: {name: kube-root-ca.crt}
{{- end }}
