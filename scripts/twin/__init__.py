"""Checks of the digital twin: `init` and `replay` on simulated set-ups and on real recordings."""
