"""Checking exports with LeRobot itself, for `check_export.py` and the tests."""
