"""These modules read what a row's cells hold. Datasets, traces, live replies and scorers share them."""
