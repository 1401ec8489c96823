"""This package is the process around the reconcilers: watches, caches, the work queue, writes and probes."""
