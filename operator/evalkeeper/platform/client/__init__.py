"""The commands that administer a running platform use these modules, which need no database."""
