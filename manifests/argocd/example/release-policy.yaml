# A selective sync skips hooks, and after one succeeds, self-heal syncs the rest in the same way: a release that
# the gate rejected would ship. So the API server itself holds a gated Deployment to its gate.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: evalkeeper-release-gate
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: evalkeeper.dev/v1alpha1, kind: EvalRun}
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments]
  variables:
    - name: model
      expression: object.spec.template.metadata.?annotations[?'evalkeeper.dev/model'].orValue('')
    - name: key
      expression: variables.model + '|' + object.spec.template.spec.containers[0].image
    - name: unchanged
      expression: >-
        oldObject != null && object.spec.template.spec == oldObject.spec.template.spec &&
        variables.model == oldObject.spec.template.metadata.?annotations[?'evalkeeper.dev/model'].orValue('')
    - name: passed
      expression: >-
        params.?status.?phase.orValue('') == 'Passed' &&
        params.spec.?expectModel.orValue('') == variables.model && params.spec.?runKey.orValue('') == variables.key
  validations:
    # Argo CD's server-side diff is a dry run, made before the gate has run.
    - expression: request.?dryRun.orValue(false) || variables.unchanged || variables.passed
      messageExpression: "'EvalRun ' + params.metadata.name + ' has not passed ' + variables.key + ': run a full sync'"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: evalkeeper-release-gate
spec:
  policyName: evalkeeper-release-gate
  validationActions: [Deny]
  # In the Deployment's own namespace.
  paramRef: {name: release-gate, parameterNotFoundAction: Deny}
  matchResources:
    objectSelector:
      matchLabels: {evalkeeper.dev/gated: "true"}
