apiVersion: evalkeeper.dev/v1alpha1
kind: EvalRun
metadata:
  name: good-bot
spec:
  configRef: {name: ci-baseline}
---
apiVersion: evalkeeper.dev/v1alpha1
kind: EvalRun
metadata:
  name: regressed-bot
spec:
  configRef: {name: ci-candidate}
