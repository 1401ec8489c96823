"""This package serves the HTTP API. Handlers that touch the database run in threads, never on the event loop."""
