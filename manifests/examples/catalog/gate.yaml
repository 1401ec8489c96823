apiVersion: evalkeeper.dev/v1alpha1
kind: EvalConfig
metadata:
  name: smoke
  annotations:
    argocd.argoproj.io/sync-wave: "-2"
spec:
  content:
    version: "1"
    project: support-bot
    # No @vN: a run takes the latest version, which the Job has just made, and its status names it.
    dataset: smoke
    connection_id: candidate
    metrics: [llm.rouge]
    thresholds:
      llm.rouge: 0.8
---
apiVersion: evalkeeper.dev/v1alpha1
kind: EvalRun
metadata:
  name: smoke-gate
  annotations:
    argocd.argoproj.io/hook: Sync
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation
    argocd.argoproj.io/sync-wave: "-1"
spec:
  configRef: {name: smoke}
  timeout: 30m
