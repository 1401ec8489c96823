"""A local control plane, and the demo that runs on it."""
