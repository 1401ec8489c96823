"""The catalog: the projects, datasets, connections, SUTs and partitions that a team declares in a file."""
