"""These modules read a dataset's file, in any format, and check its rows."""
