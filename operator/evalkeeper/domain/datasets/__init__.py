"""These rules say how a dataset is declared, and which of its rows a run may not have."""
