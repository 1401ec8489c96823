"""These rules turn a run's scores into its verdict. `decision.py` is the place to start."""
