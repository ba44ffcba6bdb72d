"""The stages of `generate`. `stages.py` drives them, and workers call `simulating` and `rendering`."""
