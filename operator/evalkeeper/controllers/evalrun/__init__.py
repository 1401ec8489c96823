"""The EvalRun reconciler, one module for each stage of a run."""
