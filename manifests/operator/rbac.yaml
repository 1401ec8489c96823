apiVersion: v1
kind: ServiceAccount
metadata:
  name: evalkeeper
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalkeeper-operator
rules:
  # patch is for finalizers. The operator never writes a spec.
  - apiGroups: [evalkeeper.dev]
    resources: [evalconfigs, metricconfigs, evaldatasets, evalconnections, evalruns]
    verbs: [get, list, watch, patch]
  - apiGroups: [evalkeeper.dev]
    resources: [evalplatforms, evalgates]
    verbs: [get, list, watch]
  # For keys, an EvalPlatform's token, and a gated pod's Secrets. They are read by name, and never listed.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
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
  # For a gate's runs, and ttlSecondsAfterFinished.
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: evalkeeper-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: evalkeeper-operator}
subjects:
  - {kind: ServiceAccount, name: evalkeeper}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: evalkeeper-home
rules:
  # In a Role this reaches only the operator's own namespace, whose UID is the default owner id.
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
    # kustomize rewrites a name here when a generated ConfigMap or Secret has it too.
    resourceNames: [evalkeeper-leader]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: evalkeeper-home
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: evalkeeper-home}
subjects:
  - {kind: ServiceAccount, name: evalkeeper}
