"""The EvalGate controller. `reconciler.py` lists its steps."""
