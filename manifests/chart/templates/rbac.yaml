{{- $role := .Values.namespaced | ternary "Role" "ClusterRole" }}
{{- $metadata := include "evalkeeper.metadata" (list . "evalkeeper-operator") | fromYaml }}
{{- if not .Values.namespaced }}{{ $metadata = omit $metadata "namespace" }}{{ end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "evalkeeper.metadata" (list . "evalkeeper") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  - apiGroups: [evalkeeper.dev]
    resources: [evalconfigs, metricconfigs, evaldatasets, evalconnections, evalruns]
    verbs: [get, list, watch, patch]
  - apiGroups: [evalkeeper.dev]
    resources: [evalplatforms, evalgates]
    verbs: [get, list, watch]
  {{- if .Values.operator.readSecrets }}
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  {{- end }}
  # For an EvalDataset's file, and a gated pod's ConfigMaps. Only ConfigMaps' names and versions are watched.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  - apiGroups: [evalkeeper.dev]
    resources:
      - evalconfigs/status
      - metricconfigs/status
      - evaldatasets/status
      - evalconnections/status
      - evalruns/status
      - evalplatforms/status
      - evalgates/status
    verbs: [patch]
  - apiGroups: [evalkeeper.dev]
    resources: [evalruns]
    verbs: [create, delete]
  # For EvalGates. Only pods and ReplicaSets with a gate's label are watched, and only a pod's approval is written.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [apps]
    resources: [deployments, replicasets]
    verbs: [list, watch]
  # To see a Service that would send traffic to held pods.
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  {{- if .Values.operator.candidateServices }}
  - apiGroups: [""]
    resources: [services]
    verbs: [get, create, patch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list, create, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $role }}, name: evalkeeper-operator}
subjects:
  - {kind: ServiceAccount, name: evalkeeper, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "evalkeeper.metadata" (list . "evalkeeper-home") | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  # The key with which a gate digests Secrets. The operator makes it when it is first needed.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [evalkeeper-revision-key]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [evalkeeper-leader]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "evalkeeper.metadata" (list . "evalkeeper-home") | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: evalkeeper-home}
subjects:
  - {kind: ServiceAccount, name: evalkeeper, namespace: {{ .Release.Namespace | quote }}}
