"""Where a frame should have edges, from its masks and depth or, failing those, from its own picture."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from foldline.craft.gate.frames import Array, Frames, gradients
from foldline.datasets.episode import Label

Kind = Literal["gripper", "object", "scene"]

_ARMS = (Label.LEFT_ARM, Label.RIGHT_ARM)
_LEAST_POINTS, _MOST_POINTS = 30, 160
_GRIPPER_SHARE = 0.3  # Of an arm's outline
_DEPTH_JUMP = 0.04  # Of the depth
_CLEAR_EDGE = 80.0  # Sobel's response to a step of 20 levels
_CHANGE = 12  # Levels
_AROUND = np.ones((5, 5), np.uint8)


@dataclass(frozen=True, kw_only=True, eq=False)
class Outline:
    """Points on the edges of one part in one frame."""

    kind: Kind
    part: str
    """The same in every frame."""
    y: Array
    x: Array
    normal: Array
    """[N, 2] unit vectors, across and down."""

    @property
    def doubled(self) -> Array:
        """[N, 2] what `edge_field` holds on a clear edge along this outline."""
        across, down = self.normal.T
        return np.stack([across**2 - down**2, 2 * across * down], axis=1)

    def clarity(self, edges: Array) -> Array:
        """[N] how well an `edge_field` bears out each point."""
        return np.einsum("nc,nc->n", edges[self.y, self.x], self.doubled)


def outlines(render: Frames, row: int) -> list[Outline]:
    """Those that are long enough to measure."""
    mask = render.mask(row)
    found = _of_picture(render, row) if mask is None else _of_geometry(render, row, mask)
    return [outline for outline in found if outline is not None]


def _of_geometry(render: Frames, row: int, mask: Array) -> list[Outline | None]:
    assert render.clip.mask is not None
    full, depth = render.clip.mask[row], render.depth(row)
    cover = {
        label: render.reduced((full == int(label)).view(np.uint8) * np.uint8(255))
        for label in (*_ARMS, Label.OBJECT, Label.TABLE, Label.PROP)
    }
    near = {label: cv2.dilate(share, _AROUND) > 0 for label, share in cover.items()}
    jumps = None if depth is None else _jumps(depth, mask)

    def slopes(label: Label) -> Array:
        own = np.stack(gradients(cover[label])) / 255
        return own if jumps is None else own + jumps * (mask == int(label))

    # An edge belongs to what would still draw it if the other side were erased.
    clear_of_arms = ~(near[Label.LEFT_ARM] | near[Label.RIGHT_ARM])
    furniture = np.stack(gradients(cv2.add(cover[Label.TABLE], cover[Label.PROP] // 2))) / 200
    found = [
        _outline("object", "object", slopes(Label.OBJECT), clear_of_arms & ~near[Label.PROP]),
        _outline("scene", "furniture", furniture, clear_of_arms & ~near[Label.OBJECT]),
    ]
    to_object = cv2.distanceTransform((cover[Label.OBJECT] == 0).view(np.uint8), cv2.DIST_L2, 3)
    for label in _ARMS:
        if near[label].any():
            arm = slopes(label)
            found.append(_outline("gripper", label.name, arm, near[label]))
            # Masks do not tell a gripper from its arm, so take the end that is nearest to the object.
            if found[-1] is not None and near[Label.OBJECT].any():
                reach = np.quantile(to_object[found[-1].y, found[-1].x], _GRIPPER_SHARE)
                found.append(_outline("gripper", f"{label.name} end", arm, to_object <= reach))
    return found


def _jumps(depth: Array, mask: Array) -> Array:
    """[2, h, w] slopes where a part hides more of itself, as at a fold."""
    inverse = 1 / np.where(depth > 0, depth, np.float32(np.inf))
    # Inverse depth is linear across a plane, however steep.
    bent = np.abs(cv2.Laplacian(inverse, cv2.CV_32F)) * depth > _DEPTH_JUMP
    inside = cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, _AROUND) == 0
    return np.stack(gradients(inverse)) * (depth * (bent & inside) / _DEPTH_JUMP)


def _of_picture(render: Frames, row: int) -> list[Outline | None]:
    """Edges that move are judged apart, or the many that stand still would outvote them."""
    rgb, depth = render.rgb(row), render.depth(row)
    every = np.stack(gradients(rgb))
    strongest = np.square(every).sum(axis=0).argmax(axis=2)
    slopes = np.take_along_axis(every, strongest[None, :, :, None], axis=3)[..., 0] * (2 / _CLEAR_EDGE)
    if depth is not None:
        slopes = _jumps(depth, np.zeros(depth.shape, np.uint8))
    other = render.rgb(row + 2 if row + 2 < render.length else max(row - 2, 0))
    moving = cv2.absdiff(rgb, other).max(axis=2) > _CHANGE
    return [_outline("scene", "moving", slopes, moving), _outline("scene", "still", slopes, ~moving)]


def _outline(kind: Kind, part: str, slopes: Array, allowed: Array) -> Outline | None:
    """From [2, h, w] slopes that reach 4 across a whole step."""
    steepness = cv2.magnitude(slopes[0], slopes[1])
    places = np.flatnonzero((steepness > 2) & allowed)
    if len(places) < _LEAST_POINTS:
        return None
    if len(places) > _MOST_POINTS:
        # A regular stride could keep to one side of a rope.
        places = places[np.random.default_rng(0).permutation(len(places))[:_MOST_POINTS]]
    y, x = np.divmod(places, steepness.shape[1])
    return Outline(kind=kind, part=part, y=y, x=x, normal=(slopes[:, y, x] / steepness[y, x]).T)
