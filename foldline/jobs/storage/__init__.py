"""Where a run is kept: in a folder, or on any pyarrow filesystem with a working copy on this machine."""
