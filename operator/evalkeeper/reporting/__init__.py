"""This package builds reports of a run's verdict, and diffs of two runs, for CI, a pull request or a person."""
