"""A descriptor together with the way to take it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from foldline.alignment.descriptors.table import Descriptor
from foldline.alignment.descriptors.trace import Trace

Take = Callable[[Trace], float | np.floating]


@dataclass(frozen=True, kw_only=True)
class Measure:
    """A descriptor of motion, and how to take it from a trace."""

    descriptor: Descriptor
    take: Take
    lacking: str
    """Why a trace may give NaN. It follows "because"."""
    decimals: int | None
    """In place of the unit's usual rounding."""
    optional: bool
    """Whether its column is left out when no episode has a value."""


def measure(
    header: str, take: Take, lacking: str = "", *, decimals: int | None = None, optional: bool = False
) -> Measure:
    """`header` is `family:name [unit]`, as in a table."""
    descriptor = Descriptor.from_header(header)
    return Measure(descriptor=descriptor, take=take, lacking=lacking, decimals=decimals, optional=optional)
