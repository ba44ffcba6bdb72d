"""The validity envelope: fitting it, storing it, and what it says of new episodes."""
