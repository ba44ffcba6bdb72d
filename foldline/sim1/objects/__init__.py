"""Deformable objects as plain arrays: their meshes, materials and measures."""
