"""The driver of restyling, in a run and in `craft train` and `craft apply`."""
