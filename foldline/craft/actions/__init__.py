"""Inferring joint actions from video, with an inverse-dynamics model. This loads torch."""

from foldline.craft.actions.model import ActionModel, Inferred

__all__ = ["ActionModel", "Inferred"]
