"""These modules describe what a platform holds, whose it is, and how its rows are asked for."""
