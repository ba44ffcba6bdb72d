"""From datasets and tables to descriptors, on a rig if there is one. It needs no Taichi or Ray."""

from foldline.jobs.describing.on_rig import describe_on_rig
from foldline.jobs.describing.sources import Described, describe_dataset, describe_source

__all__ = ["Described", "describe_dataset", "describe_on_rig", "describe_source"]
