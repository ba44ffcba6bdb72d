"""Demonstrations that someone makes in the simulator."""
