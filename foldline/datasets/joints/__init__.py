"""A dataset's joint columns: mapping them to a rig's, guessing that map, and their lag."""
