# An EvalRun as a Sync hook. The ConfigMap of the last wave stands for the release.
apiVersion: evalkeeper.dev/v1alpha1
kind: MetricConfig
metadata:
  name: match-relaxed
  annotations: {argocd.argoproj.io/sync-wave: "-3"}
spec:
  metric: llm.exact_match
  configVersion: "1.0.0"
  params: {ignore_case: true}
---
apiVersion: evalkeeper.dev/v1alpha1
kind: EvalConfig
metadata:
  name: faq-bot
  annotations: {argocd.argoproj.io/sync-wave: "-2"}
spec:
  content:
    version: "1"
    project: support-bot
    dataset: golden@v1
    connection_id: bot-v1
    metrics: [llm.exact_match]
    thresholds: {llm.exact_match: 0.8}
    metric_config_refs:
      llm.exact_match: {config_name: match-relaxed, config_version: "1.0.0"}
---
apiVersion: evalkeeper.dev/v1alpha1
kind: EvalRun
metadata:
  name: release-gate
  annotations:
    argocd.argoproj.io/hook: Sync
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation
    argocd.argoproj.io/sync-wave: "-1"
spec:
  configRef: {name: faq-bot}
  runKey: bot-v1
  timeout: 30m
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: release
data:
  bot: bot-v1
