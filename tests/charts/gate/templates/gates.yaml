{{- range .Values.bots }}
---
apiVersion: evalkeeper.dev/v1alpha1
kind: EvalConfig
metadata:
  name: {{ $.Release.Name }}-{{ . }}
spec:
  content:
    version: "1"
    project: support-bot
    dataset: golden@v1
    connection_id: {{ . }}
    metrics: [llm.exact_match]
    thresholds: {llm.exact_match: 0.6}
---
apiVersion: evalkeeper.dev/v1alpha1
kind: EvalRun
metadata:
  name: {{ $.Release.Name }}-{{ . }}-{{ $.Release.Revision }}
spec:
  configRef:
    name: {{ $.Release.Name }}-{{ . }}
{{- end }}
