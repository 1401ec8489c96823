apiVersion: evalkeeper.dev/v1alpha1
kind: EvalConfig
metadata:
  name: ci-baseline
spec:
  description: The FAQ bot that is serving
  content:
    version: "1"
    project: support-bot
    dataset: golden@v1
    connection_id: bot-v1
    metrics: [llm.exact_match, llm.rouge, llm.bleu]
    thresholds:
      llm.exact_match: 0.8
      llm.rouge: 0.8
    metric_config_refs:
      llm.exact_match: {config_name: match_relaxed, config_version: "1.0.0"}
---
apiVersion: evalkeeper.dev/v1alpha1
kind: EvalConfig
metadata:
  name: ci-candidate
spec:
  description: The FAQ bot that is up for release
  content:
    version: "1"
    project: support-bot
    dataset: golden@v1
    connection_id: bot-v2
    metrics: [llm.exact_match, llm.rouge, llm.bleu]
    thresholds:
      llm.exact_match: 0.8
      llm.rouge: 0.8
    metric_config_refs:
      llm.exact_match: {config_name: match_relaxed, config_version: "1.0.0"}
