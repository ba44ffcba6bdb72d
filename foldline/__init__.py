"""Synthetic cloth and rope demonstrations from a digital twin of yours, with a coverage report."""

__version__ = "0.2.0.dev0"
