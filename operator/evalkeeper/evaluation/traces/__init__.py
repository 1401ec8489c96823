"""Recorded agent traces: how they are read, what their spans mean, and which parts a run scores."""
