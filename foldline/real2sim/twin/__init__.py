"""Fitting a digital twin to recordings: cameras, joints, bases, objects and a first look."""
