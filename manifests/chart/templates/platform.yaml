{{- if include "evalkeeper.builtIn" . }}
{{- $values := .Values.platform }}
{{- $postgres := eq $values.type "postgres" }}
{{- $pod := dict "root" . "component" "platform" "values" $values "spread" $postgres }}
{{- if $postgres }}
{{ include "evalkeeper.disruptionBudget" (list . "evalkeeper-platform" "platform") }}
{{- else if not $values.sqlite.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "evalkeeper.metadata" (list . "evalkeeper-platform") | nindent 2 }}
  annotations:
    # It holds every run and frozen config.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  accessModes: [ReadWriteOnce]
  {{- with $values.sqlite.storageClass }}
  storageClassName: {{ . | quote }}
  {{- end }}
  resources:
    requests: {storage: {{ $values.sqlite.size }}}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "evalkeeper.metadata" (list . "evalkeeper-platform") | nindent 2 }}
spec:
  selector:
    {{- include "evalkeeper.selector" "platform" | nindent 4 }}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
# Reaches the platform through the API server. Without a token, it answers only /healthz, and a run's key for that run.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "evalkeeper.metadata" (list . "evalkeeper-rows") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["evalkeeper-platform:8000"]
    verbs: [get]
{{- with $values.rowReaders }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "evalkeeper.metadata" (list $ "evalkeeper-rows") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: evalkeeper-rows}
subjects:
  {{- range . }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ . | quote }}}
  {{- end }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "evalkeeper.metadata" (list . "evalkeeper-platform" (dict "app.kubernetes.io/component" "platform")) | nindent 2 }}
spec:
  {{- if $postgres }}
  replicas: {{ $values.postgres.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  {{- else }}
  # One process owns the SQLite file.
  replicas: 1
  strategy:
    type: Recreate
  {{- end }}
  selector:
    matchLabels:
      {{- include "evalkeeper.selector" "platform" | nindent 6 }}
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
        - name: platform
          {{- include "evalkeeper.container" $pod | nindent 10 }}
          args:
            - platform
            - serve
            - --host=0.0.0.0
            - --port=8000
            {{- if not $postgres }}
            - --data-dir=/data
            {{- end }}
            {{- range $values.allowHosts }}
            - {{ printf "--allow-host=%s" . | quote }}
            {{- end }}
            {{- with $values.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          envFrom:
            - secretRef: {name: {{ $values.modelKeysSecret | quote }}, optional: true}
          env:
            {{- if $postgres }}
            - name: AIP_DATABASE_URL
              valueFrom:
                secretKeyRef: {{ toJson $values.postgres.urlSecret }}
            {{- end }}
            - {name: AIP_TOKEN_FILE, value: /var/run/evalkeeper/{{ .Values.tokenSecret.key }}}
            {{- with $values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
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
          {{- if $postgres }}
          lifecycle:
            # It keeps answering until the Service has stopped sending it requests.
            preStop:
              exec: {command: [sleep, "5"]}
          {{- end }}
          volumeMounts:
            {{- if not $postgres }}
            - {name: data, mountPath: /data}
            {{- end }}
            - {name: tmp, mountPath: /tmp}
            - {name: token, mountPath: /var/run/evalkeeper, readOnly: true}
            {{- with $values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        {{- if not $postgres }}
        - name: data
          persistentVolumeClaim: {claimName: {{ $values.sqlite.existingClaim | default "evalkeeper-platform" | quote }}}
        {{- end }}
        - name: tmp
          emptyDir: {}
        - name: token
          secret: {secretName: {{ .Values.tokenSecret.name | quote }}, defaultMode: 288}
        {{- with $values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
