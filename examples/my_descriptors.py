"""Descriptors of your own. Name this file with --descriptors, or as alignment.descriptors in a recipe."""

import numpy as np

from foldline.datasets import Episode


def describe(episode: Episode) -> dict[str, float | None]:
    """One number for each `family:name [unit]`, or None where the episode cannot say."""
    if "tip_position" not in episode.side:  # There is no rig.
        return {}
    tips = episode.side["tip_position"]  # [frames, arms, 3] m
    return {
        "paths:highest_tip [m]": tips[..., 2].max(),
        "safety:closest_approach [m]": np.linalg.norm(tips[:, 0] - tips[:, 1], axis=1).min(),
    }
