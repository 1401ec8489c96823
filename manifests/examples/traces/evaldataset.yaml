apiVersion: evalkeeper.dev/v1alpha1
kind: EvalDataset
metadata:
  name: support-traces
spec:
  project: agents
  schema: gdi_trace_v1
  # Four made-up conversations with a made-up shop's support agent. The file is model-written, not recorded.
  configMapRef: {name: support-traces, key: traces.json}
  partitions:
    # The agents that the support agent hands work to, without the support agent itself.
    - {id: subagents, type: span, selector: {spanKind: agent, subagent: true}}
