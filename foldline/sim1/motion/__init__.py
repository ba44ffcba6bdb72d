"""From what the hands should do to the joint targets that do it."""
