"""What a replay has to beat."""

import numpy as np
from numpy.typing import NDArray

from foldline.sim1.objects.mesh import ClothMesh
from foldline.sim1.replay.drive import Drive


def without_physics(drive: Drive) -> NDArray[np.float64]:
    """[T, N, 3] m: the first shape, in which each point moves as the held ones do, the nearer the more."""
    rest = drive.shape.rest if isinstance(drive.shape, ClothMesh) else drive.shape[:, None]
    start, places = (
        (drive.weights[..., None] * each[drive.corners]).sum(axis=1) for each in (drive.start, rest)
    )
    steps = np.diff(drive.known, axis=0)
    carried = np.isfinite(steps[..., :1]).astype(float)
    nearness = 1 / (np.linalg.norm(places[:, None] - places, axis=2) + 1e-6)
    moves = nearness @ np.nan_to_num(steps) / np.maximum(nearness @ carried, 1e-12)
    points = start + drive.origin + np.concatenate([0 * moves[:1], moves.cumsum(axis=0)])
    return np.where(np.isnan(drive.known), points, drive.known)
