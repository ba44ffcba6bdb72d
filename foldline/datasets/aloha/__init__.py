"""Folders of HDF5 files, one an episode, as ACT, ALOHA and Mobile ALOHA record them."""
