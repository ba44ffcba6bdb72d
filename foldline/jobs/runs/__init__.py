"""The run folder: what it holds of each attempt, and claiming and reopening it."""
