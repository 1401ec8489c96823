"""This package is the client for the LatticeFlow AI Platform."""
