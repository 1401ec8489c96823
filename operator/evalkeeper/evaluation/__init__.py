"""A library that evaluates: it reads datasets, calls systems under test and scores their answers.

It needs no database, server or cluster. `pipeline.py` is the place to start.
"""
