"""Where two hands can take a cloth that lies in a heap."""

import numpy as np
from scipy.spatial.distance import cdist

from foldline.sim1.arrays import Floats
from foldline.sim1.motion.situation import CLEAR, Situation
from foldline.sim1.rigs import Hand
from foldline.sim1.tabletop import INSET, Tabletop

TRIES = 5
HAND_ROOM = 0.08  # m between two grasps, with less of which the hands get in each other's way
_HARMLESS = 0.005  # m by which they may press cloth down


def like_pairs(pair: Floats, size: Floats, turned: bool) -> Floats:
    """[N, 2, 2] m: two places on a cloth, either way round, and their mirror images across its middle.

    With `turned`, also those that a quarter turn gives, which only a rectangle has.
    """
    shares = pair / size
    images = [np.abs(flip - shares) for flip in np.array([(0, 0), (1, 0), (0, 1), (1, 1)][: 2 + 2 * turned])]
    images += [image[:, ::-1] for image in images] * turned
    return np.array([image[::order] for image in images for order in (1, -1)]) * size


def best_grasps(now: Situation, pairs: Floats, missed: list[Floats]) -> tuple[Floats, Floats]:
    """The points nearest to one of `pairs` [N, 2, 2] that the left hand and the right can get at.

    Gives their rest coordinates [2, 2], and where they are [2, 3]. Points near those `missed` are avoided.
    """
    towel = now.tabletop
    places = towel.mesh.rest.clip(0.8 * INSET, towel.size - 0.8 * INSET)
    inset = (places != towel.mesh.rest).any(axis=1)
    points = now.vertices.copy()
    points[inset] = [now.at(*place) for place in places[inset]]
    spurned = sum(0.2 * (np.linalg.norm(points - at, axis=1) < CLEAR) for at in missed)
    left, right = (_awkwardness(now, hand, places, points) + spurned for hand in now.hands)
    to_left, to_right = (cdist(ends, places) for ends in pairs.swapaxes(0, 1))
    cost = (to_left[:, :, None] + to_right[:, None]).min(axis=0) + left[:, None] + right
    across, along, _ = (points - points[:, None]).transpose(2, 0, 1)
    room = np.where(across > 0, np.hypot(across, along / 2), across + np.abs(along) / 2)
    cost += 20 * (HAND_ROOM - room).clip(min=0)
    best = list(np.unravel_index(cost.argmin(), cost.shape))
    return places[best], points[best]


def _awkwardness(now: Situation, hand: Hand, places: Floats, points: Floats) -> Floats:
    """[N] m, for grasps at `points` [N, 3], whose rest coordinates are `places`.

    Fingers that come down through other cloth snag it, and those that close on a second layer take it too.
    """
    other = cdist(places, now.tabletop.mesh.rest) > 2 * CLEAR
    doubled = (other & (cdist(points, now.vertices) < 0.6 * CLEAR)).any(axis=1)
    return np.asarray(20 * (now.buried(points, hand) - _HARMLESS).clip(min=0) + 0.08 * doubled)


def hanging_length(cloth: Tabletop, left: Floats, right: Floats) -> float:
    """m from the line between two of its places to its farthest point."""
    across = (right - left)[::-1] * (-1, 1)
    return float(np.abs((cloth.mesh.rest - left) @ across).max() / max(np.linalg.norm(across), 1e-6))
