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
  # For an EvalDataset's file, and for a gated pod's ConfigMaps and their copies. Only names and versions are watched.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, delete]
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
  # A gate starts and deletes its candidate, and replaces a pod that started without its pins.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, delete, patch]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # A gate sets the optional readiness gate.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  # A gate pauses and releases its Deployment, and pins the serving ReplicaSet during a hold.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, patch]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get, list, watch, create, patch]
  # A gate keeps its candidate out of every Service and disruption budget, and within the workload's NetworkPolicies.
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, list]
  {{- if .Values.operator.candidateServices }}
  - apiGroups: [""]
    resources: [services]
    verbs: [get, create, patch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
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
  # The operator makes two Secrets: the key with which a gate digests Secrets, and the webhooks' certificate.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [evalkeeper-revision-key]
    verbs: [get]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [evalkeeper-webhook-certificate]
    verbs: [get, update]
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
