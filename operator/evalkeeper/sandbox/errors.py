class SandboxError(Exception):
    """The sandbox could not be set up, or something in it did not do what it should."""
