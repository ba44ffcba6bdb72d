"""The `small` back end: a diffusion model that is trained on the reference's video."""
