apiVersion: evalkeeper.dev/v1alpha1
kind: EvalRun
metadata:
  name: traces-lenient
spec:
  configRef: {name: traces-lenient}
---
apiVersion: evalkeeper.dev/v1alpha1
kind: EvalRun
metadata:
  name: traces-strict
spec:
  configRef: {name: traces-strict}
