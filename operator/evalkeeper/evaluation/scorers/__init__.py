"""This package holds the metrics. Each is declared in a module of its own, where `registry` finds it."""
