"""This package is the EvalRun controller, with one module for each step of a run. Start with `reconciler.py`."""
