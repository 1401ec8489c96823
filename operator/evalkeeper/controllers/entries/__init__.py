"""This package reconciles EvalDatasets and EvalConnections.

They are the *entries* that a namespace declares in the built-in platform's catalog.
"""
