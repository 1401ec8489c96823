"""This package serves read-only web pages of gates, configs and runs, made of the same parts as a report."""
