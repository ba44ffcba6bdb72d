"""The driver of `generate`."""
