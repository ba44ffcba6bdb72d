"""Comparing two tables of descriptors: whether they differ, where, and the weights that help."""
