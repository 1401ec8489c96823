"""This package has one controller for each kind of custom resource. `base.py` says what a controller is."""
