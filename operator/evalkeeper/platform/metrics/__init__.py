"""The metrics. Each is one module, listed in `registry`."""
