"""`evalkeeper lint` reads users' files and checks them, with no cluster."""
