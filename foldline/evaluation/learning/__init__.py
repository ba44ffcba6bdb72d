"""A small policy, and an information state for it. Both train in seconds on a CPU."""
