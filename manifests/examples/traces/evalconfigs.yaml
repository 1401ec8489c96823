apiVersion: evalkeeper.dev/v1alpha1
kind: EvalConfig
metadata:
  name: traces-lenient
spec:
  description: A bare order number counts as a sub-agent's answer
  content:
    version: "2"
    project: agents
    dataset: support-traces@v1
    targets:
      - partition_type: session
        metrics: [agent.step_accuracy]
        metric_configs:
          agent.step_accuracy:
            expected_steps: [find_order, track_parcel, send_reply]
      - partition_type: span
        partition_id: subagents
        metrics: [agent.subagent_validity]
    thresholds:
      agent.step_accuracy: 0.8
      agent.subagent_validity: 0.8
    metric_config_refs:
      agent.subagent_validity: {config_name: subagent_lenient, config_version: "1.0.0"}
---
apiVersion: evalkeeper.dev/v1alpha1
kind: EvalConfig
metadata:
  name: traces-strict
spec:
  description: A sub-agent must answer in a sentence
  content:
    version: "2"
    project: agents
    dataset: support-traces@v1
    targets:
      - partition_type: session
        metrics: [agent.step_accuracy]
        metric_configs:
          agent.step_accuracy:
            expected_steps: [find_order, track_parcel, send_reply]
      - partition_type: span
        partition_id: subagents
        metrics: [agent.subagent_validity]
    thresholds:
      agent.step_accuracy: 0.8
      agent.subagent_validity: 0.8
    metric_config_refs:
      agent.subagent_validity: {config_name: subagent_strict, config_version: "1.0.0"}
