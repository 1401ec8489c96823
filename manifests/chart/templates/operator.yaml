{{- if and .Values.platform.hosted.url (ne .Values.platform.type "hosted") }}
{{- fail "platform.hosted.url would be ignored: set platform.type to hosted" }}
{{- end }}
{{- $values := .Values.operator }}
{{- /* `helm upgrade --reuse-values` leaves out the defaults of values that an earlier chart lacked. */}}
{{- $webhookPort := $values.webhookPort | default 10250 }}
{{- $metricsPort := $values.metricsPort | default 8080 }}
{{- if and $values.hostNetwork (eq (int $webhookPort) 10250) }}
{{- fail "the kubelet has port 10250 on the host's network: set operator.webhookPort to another" }}
{{- end }}
{{- $pod := dict "root" . "component" "operator" "values" $values "spread" true }}
{{- $settings := include "evalkeeper.settings" . }}
{{- if $settings }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "evalkeeper.metadata" (list . "evalkeeper") | nindent 2 }}
data:
  {{- trim $settings | nindent 2 }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "evalkeeper.metadata" (list . "evalkeeper" (dict "app.kubernetes.io/component" "operator")) | nindent 2 }}
spec:
  replicas: {{ $values.replicas }}
  selector:
    matchLabels:
      {{- include "evalkeeper.selector" "operator" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "evalkeeper.podLabels" $pod | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/settings" (sha256sum $settings)) ($values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: evalkeeper
      {{- if $values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- include "evalkeeper.pod" $pod | nindent 6 }}
      containers:
        - name: operator
          {{- include "evalkeeper.container" $pod | nindent 10 }}
          args:
            - operator
            - --leader-elect
            - --metrics-address=0.0.0.0
            - --metrics-port={{ $metricsPort }}
            - --webhook-address=0.0.0.0
            - --webhook-port={{ $webhookPort }}
            - --shutdown-delay=5
            {{- if .Values.namespaced }}
            - --namespace=$(POD_NAMESPACE)
            - --webhook-configuration=evalkeeper-webhooks-$(POD_NAMESPACE)
            {{- end }}
            {{- with $values.ownerId }}
            - --owner-id={{ . }}
            {{- end }}
            {{- if ne $values.logLevel "info" }}
            - --log-level={{ $values.logLevel }}
            {{- end }}
            {{- with $values.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          envFrom:
            - configMapRef: {name: evalkeeper, optional: true}
          env:
            - {name: AIP_TOKEN_FILE, value: /var/run/evalkeeper/{{ .Values.tokenSecret.key }}}
            {{- if .Values.namespaced }}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            {{- end }}
            {{- with $values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: metrics, containerPort: {{ $metricsPort }}}
            - {name: webhooks, containerPort: {{ $webhookPort }}}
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
          volumeMounts:
            - {name: token, mountPath: /var/run/evalkeeper, readOnly: true}
            {{- with $values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: token
          secret: {secretName: {{ .Values.tokenSecret.name | quote }}, defaultMode: 288, optional: true}
        {{- with $values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "evalkeeper.metadata" (list . "evalkeeper-webhooks") | nindent 2 }}
spec:
  selector:
    {{- include "evalkeeper.selector" "operator" | nindent 4 }}
  ports:
    # The target is a name, so a pod of an earlier release, which has no such port, is no endpoint.
    - {name: webhooks, port: 443, targetPort: webhooks}
---
{{ include "evalkeeper.disruptionBudget" (list . "evalkeeper" "operator") }}
