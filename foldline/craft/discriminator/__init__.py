"""Telling from video alone whether the state filter would accept an attempt. This loads torch."""

from foldline.craft.discriminator.model import Discriminator, Verdict

__all__ = ["Discriminator", "Verdict"]
