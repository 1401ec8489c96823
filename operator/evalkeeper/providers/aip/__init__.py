"""This package is the client for the AIP contract, which a hosted AIP and the built-in platform both implement."""
