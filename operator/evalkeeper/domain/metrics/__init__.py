"""These rules say which names and params a metric may be given."""
