"""The AIP contract, which a hosted AIP and the built-in platform both speak."""
