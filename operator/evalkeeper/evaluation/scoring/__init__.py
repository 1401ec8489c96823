"""These modules give a row to its metrics, in a child process and under a time limit."""
