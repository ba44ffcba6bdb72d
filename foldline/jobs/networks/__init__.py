"""Training the discriminator and the action model on runs, and using them on datasets."""
