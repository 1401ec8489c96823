"""A Kubernetes operator that makes AI evaluations a release gate."""

__version__ = "0.2.0"
