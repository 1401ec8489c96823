"""The LatticeFlow AI Platform."""
