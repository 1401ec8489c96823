"""These modules are the command line. A command imports what it needs only when it runs, so that it starts quickly."""
