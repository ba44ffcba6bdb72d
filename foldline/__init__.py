"""Synthetic two-arm cloth demonstrations, with a report on where they stop resembling real ones."""

__version__ = "0.1.0"
