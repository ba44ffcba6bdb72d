"""Moving a generator's own distribution towards real episodes. Start reading at `rounds.steer`."""
