"""The simulated descriptors and the cases of scripts/check_statistics.py."""
