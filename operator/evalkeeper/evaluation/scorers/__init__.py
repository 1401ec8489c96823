"""The metrics. Each is one module, which `registry` finds."""
