"""The catalog: the projects, datasets, connections and SUTs that a team declares in a file."""
