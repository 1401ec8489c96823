"""These rules say how a dataset is declared, and which rows keep a run from being launched."""
