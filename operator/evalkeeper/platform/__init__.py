"""The built-in platform is the evaluation library with storage, leases and an HTTP API."""
