"""What an environment shows a policy: a dataset's `observation.*` features, and these two beside them."""

from typing import Any

from numpy.typing import NDArray

KEYPOINTS, SEEN = "keypoints", "keypoints_seen"

Observation = dict[str, NDArray[Any]]
