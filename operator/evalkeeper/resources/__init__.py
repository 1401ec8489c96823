"""This package models the custom resources, generates their CRDs, and reads the Kubernetes kinds that a gate uses."""
