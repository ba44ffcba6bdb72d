"""What is measured of an episode, by family, and the table that holds it."""
