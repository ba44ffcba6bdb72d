"""What the discriminator and the action model share: small frames, a network to read them, a folder."""
