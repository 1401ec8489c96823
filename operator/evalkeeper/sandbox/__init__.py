"""This package holds the demo, the local control plane that it runs on, and the example services.

The container image has only the example services and `assets`. The Dockerfile lists their files.
"""
