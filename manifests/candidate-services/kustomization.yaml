# Lets the operator make the Service that an EvalGate names in candidateService. It fits every install, ../namespaced too.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: ClusterRole|Role, name: evalkeeper-operator}
    patch: |
      - op: add
        path: /rules/-
        value: {apiGroups: [""], resources: [services], verbs: [get, create, patch]}
      - op: add
        path: /rules/-
        value: {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list]}
