"""Estimating the servos', encoders' and cameras' faults from recordings."""
