"""The HTTP contract. Handlers that touch the database run in threads, never on the event loop."""
