"""This package holds evalkeeper's rules, as functions over typed values. They do no I/O and read no clock."""
