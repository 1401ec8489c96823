"""Users' files: reading, checking and importing them, with no cluster."""
