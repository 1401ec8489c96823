apiVersion: v2
name: evalkeeper
description: A Kubernetes operator that makes AI evaluations a release gate
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
