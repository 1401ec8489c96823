apiVersion: evalkeeper.dev/v1alpha1
kind: EvalRun
metadata:
  name: release-gate
  annotations:
    # Sync and not PreSync, which would run before this commit's configs and candidate are applied.
    argocd.argoproj.io/hook: Sync
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation
    argocd.argoproj.io/sync-wave: "-1"
spec:
  configRef: {name: faq-bot}
  # kustomization.yaml fills these in from the candidate.
  expectModel: MODEL
  runKey: MODEL|IMAGE
  # A sync has no time limit of its own.
  timeout: 30m
