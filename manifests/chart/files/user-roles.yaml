# Added to Kubernetes' own view, edit and admin roles. None can write a status, so none can forge a verdict.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalkeeper-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [evalkeeper.dev]
    resources: [evalconfigs, metricconfigs, evaldatasets, evalconnections, evalruns, evalgates, evalplatforms]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalkeeper-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [evalkeeper.dev]
    resources: [evalconfigs, metricconfigs, evaldatasets, evalconnections, evalruns, evalgates]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
# An EvalPlatform decides where a token is sent, and whose verdicts are believed.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalkeeper-admin
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [evalkeeper.dev]
    resources: [evalconfigs, metricconfigs, evaldatasets, evalconnections, evalruns, evalgates, evalplatforms]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
