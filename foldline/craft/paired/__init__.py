"""The `small` back end for a twin: a diffusion model that is trained on its replays and the real video."""
