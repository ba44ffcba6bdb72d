"""Cloth and rope by the material point method. Only `controls`, `time_step` and `status` load no Taichi."""
