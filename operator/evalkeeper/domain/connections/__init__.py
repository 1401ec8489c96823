"""These rules say how a connection is declared, and what it sends and returns."""
