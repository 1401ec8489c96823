- id: evalkeeper-lint
  name: evalkeeper lint
  description: Check EvalConfig, MetricConfig and EvalRun manifests, and eval config files.
  # A commit holds only the files that changed, so references that lead out of them just warn.
  entry: evalkeeper lint --partial
  language: python
  types: [yaml]
  require_serial: true
