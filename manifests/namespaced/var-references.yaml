# kustomize fills in $(INSTALL_NAMESPACE) in these fields.
varReference:
  - {group: admissionregistration.k8s.io, path: metadata/name}
  - {group: rbac.authorization.k8s.io, path: metadata/name}
  - {kind: MutatingWebhookConfiguration, path: webhooks/namespaceSelector/matchLabels}
  - {kind: ClusterRole, path: rules/resourceNames}
  - {kind: ClusterRoleBinding, path: roleRef/name}
  - {kind: ValidatingAdmissionPolicy, path: spec/matchConstraints/resourceRules/resourceNames}
  - {kind: ValidatingAdmissionPolicyBinding, path: spec/policyName}
