# What the built-in platform knows: `evalkeeper platform load catalog.yaml`.
projects:
  - {name: agents, schema: gdi_trace_v1}
datasets:
  # Four made-up conversations with a made-up shop's support agent. The file is model-written, not recorded.
  - {name: support-traces, project: agents, file: traces.json}
partitions:
  # The agents that the support agent hands work to, without the support agent itself.
  - {id: subagents, project: agents, type: span, selector: {span_kind: agent, subagent: true}}
