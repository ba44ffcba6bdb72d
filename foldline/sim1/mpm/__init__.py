"""Cloth and rope by the material point method. Only `controls` and `time_step` load no Taichi."""
