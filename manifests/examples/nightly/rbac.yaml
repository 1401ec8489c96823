# The operator talks to the platform, so this account needs no token for it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: faq-nightly
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: faq-nightly
rules:
  - apiGroups: [evalkeeper.dev]
    resources: [evalconfigs]
    resourceNames: [faq-nightly]
    verbs: [get]
  # Each night's run has a new name, so resourceNames cannot narrow this.
  - apiGroups: [evalkeeper.dev]
    resources: [evalruns]
    verbs: [create, get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: faq-nightly
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: faq-nightly}
subjects:
  - {kind: ServiceAccount, name: faq-nightly}
