"""Replaying recorded episodes in their digital twin, and comparing the result with the video."""
