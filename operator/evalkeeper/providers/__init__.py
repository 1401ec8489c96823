"""This package holds the interface to an evaluation platform (the port), and a client for each kind of platform."""
