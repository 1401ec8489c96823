"""The process around the reconcilers: watches, cache, queue, writes and probes."""
