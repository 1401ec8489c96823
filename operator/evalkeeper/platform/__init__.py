"""The built-in evaluation platform: a service that calls the system under test and scores it."""
