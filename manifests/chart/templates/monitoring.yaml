{{- $monitoring := .Values.monitoring }}
{{- $defaultUrl := "http://localhost:8484" }}
{{- $url := trimSuffix "/" $monitoring.dashboardUrl }}
{{- if $monitoring.serviceMonitor.enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "evalkeeper.metadata" (list . "evalkeeper" (dict "app.kubernetes.io/component" "operator")) | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "evalkeeper.selector" "operator" | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "evalkeeper.metadata" (list . "evalkeeper" $monitoring.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "evalkeeper.selector" "operator" | nindent 6 }}
  endpoints:
    - port: metrics
      # `namespace` is then the object's, and not the operator's.
      honorLabels: true
{{- end }}
{{- if $monitoring.alerts.enabled }}
{{- $metadata := include "evalkeeper.metadata" (list . "evalkeeper" $monitoring.alerts.labels) | fromYaml }}
{{- include "evalkeeper.shared" (dict "root" . "file" "files/alerts.yaml" "metadata" $metadata) | replace $defaultUrl $url }}
{{- end }}
{{- if $monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "evalkeeper.metadata" (list . "evalkeeper-dashboard" $monitoring.dashboard.labels) | nindent 2 }}
data:
  evalkeeper.json: {{ .Files.Get "files/dashboard.json" | replace $defaultUrl $url | toJson }}
{{- end }}
