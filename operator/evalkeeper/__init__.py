"""A Kubernetes operator that makes AI evaluations a release gate."""
