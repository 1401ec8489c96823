"""Pure rules over typed values: no I/O and no clock."""
