"""Restyling, in a run and by `craft train` and `craft apply`."""
