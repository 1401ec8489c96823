apiVersion: evalkeeper.dev/v1alpha1
kind: EvalDataset
metadata:
  name: agent-rows
spec:
  project: agent
  # Made-up requests to a made-up shop, model-written and model-labelled.
  configMapRef: {name: agent-rows, key: golden.jsonl}
---
apiVersion: evalkeeper.dev/v1alpha1
kind: EvalConnection
metadata:
  name: agent
spec:
  # The gate puts its candidate pod's address in place of this host and port.
  url: http://agent:8080/chat
  http:
    body: {messages: "<< row.messages >>"}
    response: {text: reply, tool_calls: "steps[*].{name: tool, arguments: input}", model: release}
---
apiVersion: evalkeeper.dev/v1alpha1
kind: EvalConfig
metadata:
  name: agent-release
spec:
  content:
    version: "1"
    project: agent
    dataset: agent-rows
    connection_id: agent
    metrics: [text.contains, agent.tool_call_accuracy]
    # The reply names the order whichever tool was called, and two wrong calls hardly move the mean.
    thresholds: {text.contains: 1, agent.tool_call_accuracy: 0.85}
  gates:
    # No call that moves money may be wrong.
    - {metric: agent.tool_call_accuracy, statistic: min, atLeast: 1, where: {intent: refund}}
---
apiVersion: evalkeeper.dev/v1alpha1
kind: EvalGate
metadata:
  name: agent
spec:
  targetRef: {name: agent}
  configRefs:
    - name: agent-release
