"""The `small` back end: scenery from the reference, and a diffusion model that is trained on its video."""
