"""System identification of a rope or a cloth from recorded tracks."""
