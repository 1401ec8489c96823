"""These modules read recorded agent traces, interpret their spans, and select the parts that a run scores."""
