"""Fitting the simulated set-up to real recordings: joints, cameras, sensors and materials."""
