apiVersion: evalkeeper.dev/v1alpha1
kind: MetricConfig
metadata:
  name: match-relaxed
spec:
  metric: llm.exact_match
  configName: match_relaxed
  configVersion: "1.0.0"
  params:
    ignore_case: true
