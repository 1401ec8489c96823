"""This package is the EvalGate controller. It observes, lets `domain/rollout/decision.py` decide, and acts."""
