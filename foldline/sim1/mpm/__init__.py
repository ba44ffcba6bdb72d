"""Cloth by the material point method. Importing any module here loads Taichi."""
