"""The checks of `evalkeeper doctor`. None changes anything."""
