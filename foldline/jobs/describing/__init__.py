"""From datasets and tables to descriptors, on a rig if there is one. It needs no Taichi or Ray."""

from foldline.jobs.describing.extras import Additions, Extras, without_code
from foldline.jobs.describing.sources import (
    Described,
    describe_dataset,
    describe_dataset_with,
    describe_on_rig,
    describe_source,
)

__all__ = [
    "Additions",
    "Described",
    "Extras",
    "describe_dataset",
    "describe_dataset_with",
    "describe_on_rig",
    "describe_source",
    "without_code",
]
