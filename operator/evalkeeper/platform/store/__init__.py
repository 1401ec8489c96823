"""This package reads and writes the database.

Functions take a connection, so that the caller decides what one transaction holds.
"""
