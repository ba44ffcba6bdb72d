"""Foldline and its peers on the same work. `scripts/bench.py` runs them."""
