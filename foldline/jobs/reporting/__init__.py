"""`coverage`, `align` and `check`."""
