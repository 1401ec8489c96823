{{/* Objects have the names that the kustomize overlays give them, so a namespace holds one release. */}}

{{- define "evalkeeper.labels" -}}
{{- $ours := dict
  "app.kubernetes.io/name" "evalkeeper"
  "app.kubernetes.io/version" .Chart.AppVersion
  "app.kubernetes.io/managed-by" .Release.Service
  "helm.sh/chart" (printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_") -}}
{{- merge $ours (.Values.commonLabels | default dict) | toYaml -}}
{{- end }}

{{/* Takes a list: the root, the object's name, and any further labels. */}}
{{- define "evalkeeper.metadata" -}}
{{- $root := index . 0 -}}
{{- $labels := include "evalkeeper.labels" $root | fromYaml -}}
name: {{ index . 1 }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- range slice . 2 }}{{ $labels = merge (deepCopy (. | default dict)) $labels }}{{ end }}
  {{- toYaml $labels | nindent 2 }}
{{- end }}

{{/* The webhooks' objects are cluster-wide, so each one-namespace release gives them a name of its own. */}}
{{- define "evalkeeper.webhookName" -}}
evalkeeper-webhooks{{ if .Values.namespaced }}-{{ .Release.Namespace }}{{ end }}
{{- end }}

{{- define "evalkeeper.webhookMetadata" -}}
{{- omit (include "evalkeeper.metadata" (list . (include "evalkeeper.webhookName" .)) | fromYaml) "namespace" | toYaml -}}
{{- end }}

{{/* Takes the component. */}}
{{- define "evalkeeper.selector" -}}
app.kubernetes.io/name: evalkeeper
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes a list: the root, and a value that is true, false, or null for "unless namespaced". */}}
{{- define "evalkeeper.clusterWide" -}}
{{- $chosen := index . 1 -}}
{{- if kindIs "bool" $chosen | ternary $chosen (not (index . 0).Values.namespaced) }}true{{ end -}}
{{- end }}

{{- define "evalkeeper.builtIn" -}}
{{- if has .Values.platform.type (list "sqlite" "postgres") }}true{{ end -}}
{{- end }}

{{- define "evalkeeper.settings" -}}
{{- if include "evalkeeper.builtIn" . }}
AIP_API_URL: http://evalkeeper-platform:8000
{{- else if eq .Values.platform.type "hosted" }}
AIP_API_URL: {{ .Values.platform.hosted.url | quote }}
{{- end }}
{{- with .Values.platform.workspaceId }}
AIP_WORKSPACE_ID: {{ . | quote }}
{{- end }}
{{- end }}

{{/* The next three take a dict: `root`, `component`, and its `values`. */}}
{{- define "evalkeeper.podLabels" -}}
{{- $selector := include "evalkeeper.selector" .component | fromYaml -}}
{{- merge $selector (.values.podLabels | default dict) (.root.Values.commonLabels | default dict) | toYaml -}}
{{- end }}

{{- define "evalkeeper.pod" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  {{- if not .root.Values.openshift }}
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  {{- end }}
  seccompProfile: {type: RuntimeDefault}
{{- with .root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "priorityClassName" }}
{{- with get $.values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- if and .spread (not .values.topologySpreadConstraints) }}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "evalkeeper.selector" .component | nindent 8 }}
{{- end }}
{{- end }}

{{- define "evalkeeper.container" -}}
{{- $image := .root.Values.image -}}
{{- $version := $image.digest | empty | ternary (printf ":%s" ($image.tag | default .root.Chart.AppVersion)) (printf "@%s" $image.digest) -}}
image: {{ print $image.repository $version | quote }}
{{- with $image.pullPolicy }}
imagePullPolicy: {{ . }}
{{- end }}
terminationMessagePolicy: FallbackToLogsOnError
resources:
  {{- toYaml (.values.resources | default dict) | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes a list: the root, the object's name, and the component. */}}
{{- define "evalkeeper.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "evalkeeper.metadata" (slice . 0 2) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "evalkeeper.selector" (index . 2) | nindent 6 }}
{{- end }}

{{/* The documents of a file that the kustomize overlays use too. Takes a dict: `root`, `file` and `metadata` to add. */}}
{{- define "evalkeeper.shared" -}}
{{- range .root.Files.Get .file | splitList "\n---\n" }}
{{- $labels := dict "labels" (include "evalkeeper.labels" $.root | fromYaml) }}
---
{{ merge (fromYaml .) (dict "metadata" (deepCopy $.metadata)) (dict "metadata" $labels) | toYaml }}
{{- end }}
{{- end }}
