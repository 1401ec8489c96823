"""This package talks to the Kubernetes API for the operator and the CLI: login, requests, Leases, Events and RBAC."""
