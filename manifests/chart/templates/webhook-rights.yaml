{{- $name := include "evalkeeper.webhookName" . -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "evalkeeper.webhookMetadata" . | nindent 2 }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ $name }}]
    verbs: [get, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "evalkeeper.webhookMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: evalkeeper, namespace: {{ .Release.Namespace | quote }}}
---
# RBAC cannot limit a patch to one field, and whoever may change a webhook's rules can rewrite any object in the cluster.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "evalkeeper.webhookMetadata" . | nindent 2 }}
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [mutatingwebhookconfigurations]
        resourceNames: [{{ $name }}]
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
  {{- include "evalkeeper.webhookMetadata" . | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
