"""Reports and diffs: what a verdict rests on, for CI, a pull request and a person."""
