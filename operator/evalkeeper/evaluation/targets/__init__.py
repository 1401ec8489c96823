"""Systems under test: the protocol, its chat and JSON API cases, and the limits on calls."""
