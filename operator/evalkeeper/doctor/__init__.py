"""These modules hold the checks of `evalkeeper doctor`. No check changes anything."""
