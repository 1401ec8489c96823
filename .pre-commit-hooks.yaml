- id: evalkeeper-lint
  name: evalkeeper lint
  description: Check evalkeeper's manifests, and eval config files.
  # A commit holds only the files that changed, so references that lead out of them just warn.
  entry: evalkeeper lint --partial
  language: python
  types: [yaml]
  require_serial: true
