"""Fetches, reads and stores the datasets that namespaces declare."""
