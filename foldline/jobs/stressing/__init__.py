"""`foldline stress`: the simulator, its cost and the folder behind `alignment.stress`."""
