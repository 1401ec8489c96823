apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: evalkeeper-webhooks
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [evalkeeper-webhooks]
    verbs: [get, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: evalkeeper-webhooks
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: evalkeeper-webhooks}
subjects:
  - {kind: ServiceAccount, name: evalkeeper}
---
# RBAC cannot limit a patch to one field, and whoever may change a webhook's rules can rewrite any object in the cluster.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: evalkeeper-webhooks
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [mutatingwebhookconfigurations]
        resourceNames: [evalkeeper-webhooks]
        operations: [UPDATE]
  matchConditions:
    - name: by-the-operator
      expression: request.userInfo.username.matches('^system:serviceaccount:[^:]+:evalkeeper$')
  variables:
    - name: before
      expression: dyn(oldObject).?webhooks.orValue([])
    - name: after
      expression: dyn(object).?webhooks.orValue([])
  validations:
    - message: the operator may change only the caBundle of its webhooks
      expression: >-
        dyn(object).metadata.?ownerReferences == dyn(oldObject).metadata.?ownerReferences &&
        variables.after.map(it, it.name) == variables.before.map(it, it.name) &&
        variables.after.all(new, variables.before.exists(old,
        new.size() == old.size() &&
        new.all(field, field == 'clientConfig' || new[?field] == old[?field]) &&
        new.clientConfig.?service == old.clientConfig.?service &&
        new.clientConfig.?url == old.clientConfig.?url))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: evalkeeper-webhooks
spec:
  policyName: evalkeeper-webhooks
  validationActions: [Deny]
