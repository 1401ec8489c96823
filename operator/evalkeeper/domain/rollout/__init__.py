"""The rules of an EvalGate: what a revision is, how it is pinned, and when it is released. `decision.py` decides."""
