"""The record of one attempt: states only, from which it can be judged and rendered."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True, eq=False)
class Rollout:
    """T frames. Row t is what was seen before `action[t]` was sent. Joints are in the rig's units."""

    state: NDArray[np.float32]
    """[T, J] where the joints were, which is not quite what imperfect encoders read."""
    action: NDArray[np.float32]
    """[T, J] as sent, before any delay or backlash."""
    vertices: NDArray[np.float32]
    """[T, V, 3] m."""
    holding: NDArray[np.bool_]
    """[T, arms]."""
    settled: NDArray[np.float32]
    """[V, 3] m, once the object has come to rest after the last frame."""
    still_holding: bool
    """Whether either hand has hold of it then."""
    slipped: bool = False
    """Whether it was pulled out of a hand, past the grip's limit."""
    crossings: int
    """The most times that the object was found passing through itself."""
    stopped: str
    """Why the solver gave up, as a `Status` name in lower case, or empty. The frames end there."""
    dump: dict[str, NDArray[Any]] = field(default_factory=dict)
    """The solver's state at that moment."""
    at_fault: str = ""
    """Once its motion is rejected, a sentence that names the joint or the arm, where one is to blame."""
