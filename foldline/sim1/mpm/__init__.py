"""Cloth and rope by the material point method. Only `controls`, `pacing` and `status` load no Taichi."""
