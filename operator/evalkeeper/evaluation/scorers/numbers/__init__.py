"""Finds the final answer in a text, and reads it as a whole, for `llm.numeric_match`."""
