"""The port to an evaluation platform, and one client for each platform."""
