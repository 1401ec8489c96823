apiVersion: evalkeeper.dev/v1alpha1
kind: MetricConfig
metadata:
  name: subagent-strict
spec:
  metric: agent.subagent_validity
  configName: subagent_strict
  configVersion: "1.0.0"
  params:
    min_response_length: 20
---
apiVersion: evalkeeper.dev/v1alpha1
kind: MetricConfig
metadata:
  name: subagent-lenient
spec:
  metric: agent.subagent_validity
  configName: subagent_lenient
  configVersion: "1.0.0"
  params:
    min_response_length: 5
