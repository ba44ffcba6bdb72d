"""Isotropic remeshing that keeps boundaries, creases and corners."""
