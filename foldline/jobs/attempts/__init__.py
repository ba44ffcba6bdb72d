"""One attempt's stages, as a worker runs them: simulate, render and restyle."""
