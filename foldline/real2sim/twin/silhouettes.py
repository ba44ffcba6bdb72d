"""The arms' outlines against the picture. They fix the depth and focal length that tracks leave loose."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.real2sim.twin.clips import Mask
from foldline.real2sim.twin.contacts import holding
from foldline.real2sim.twin.grippers import finger_odds, gripper_masks
from foldline.real2sim.twin.kinematics import Kinematics
from foldline.real2sim.twin.model import Model, Posed, View
from foldline.real2sim.twin.pictures import (
    COLOURS,
    Map,
    colour_codes,
    find_edges,
    grown,
    histogram,
    sample,
    spaced,
    uncovered,
)
from foldline.real2sim.twin.record import Gripper
from foldline.real2sim.twin.solver import Indices, Quadratic, cauchy
from foldline.sim1.arrays import Floats
from foldline.sim1.rigs.frames import moved

if TYPE_CHECKING:
    from foldline.sim1.render.raster import Canvas

_POINTS = 70  # On each frame's outline
_INDEPENDENT = 0.3  # Of them. Neighbours share the errors of the arm's model.
_SHAPE_ERROR = 0.001  # m between a link and its model
_FINGER_ERROR = 1.5  # Pixels
_CAMERA_BODY = 0.055  # m from its lens
_PLATE_FRAMES = 24
_NOISE = 7.0  # Levels between a pixel of the background and its usual colour
_SHADE = (0.5, 1.08)  # What a shadow, or the exposure, may multiply that colour by


class Rasteriser:
    """Which of the arms' parts a view's pixels see."""

    def __init__(self, kinematics: Kinematics) -> None:
        from foldline.sim1.render.raster import Canvas  # It loads Taichi.
        from foldline.sim1.runtime import start_taichi

        start_taichi()
        parts = kinematics.parts
        firsts = np.cumsum([0, *(len(part.vertices) for part in parts)])
        faces = np.concatenate([part.faces + first for part, first in zip(parts, firsts, strict=False)])
        self._faces = np.insert(faces, 3, 1, axis=1).astype(np.int32)
        self._part = np.append(np.repeat(range(len(parts)), [len(part.faces) for part in parts]), -1)
        self._points, self._canvas = np.ones((firsts[-1], 4), np.float32), Canvas
        self._vertices = np.insert(np.concatenate([part.vertices for part in parts]), 3, 1, axis=1).astype(
            np.float32
        )
        self._link = np.repeat([part.link for part in parts], np.diff(firsts))
        self._hands: dict[int, Mask] = {}
        rig, start = kinematics.rig, kinematics.rig.pose(kinematics.rig.start)
        for arm, name in enumerate(rig.arms):
            link = int(rig.model.camera(f"{name}_wrist").bodyid[0])
            eye = start.camera_in_world[f"{name}_wrist"][:3, 3]
            middles = [moved(start.link_in_world[part.link], part.vertices.mean(axis=0)) for part in parts]
            # The camera's own body is wherever the camera is, and not where the rig has it.
            shown = [
                kinematics.arm_of[part.link] == arm
                and (part.finger or np.linalg.norm(middle - eye) > _CAMERA_BODY)
                for part, middle in zip(parts, middles, strict=True)
            ]
            self._hands[link] = np.repeat(np.array(shown), np.diff(firsts))
        self._canvases: dict[tuple[int, int], Canvas] = {}
        self.links = np.array([*(part.link for part in parts), 0])
        """By part. The last is for none, -1."""

    def in_camera(self, posed: Posed, frame: int, others: bool = False) -> Map:
        """[vertices, 4] the arms, in the camera's frame. A wrist's has its own hand, or the `others`."""
        to_camera = np.linalg.solve(posed.camera_in_world[frame], posed.links[frame]).astype(np.float32)
        points = np.einsum("nij,nj->ni", to_camera[self._link], self._vertices)
        if link := posed.view.placement.link:
            arms = posed.model.kinematics.arm_of
            points[arms[self._link] == arms[link] if others else ~self._hands[link]] = (0, 0, -9, 1)
        return np.asarray(points)

    def draw(
        self, points: Map, pose: Floats, focal: Floats, middle: Floats, size: tuple[int, int], scale: float
    ) -> "Canvas":
        """`points` moved by `pose`, with no distortion, in a picture that is `scale` times as fine."""
        shape, self._points[:] = (round(size[1] * scale), round(size[0] * scale)), points
        if shape not in self._canvases:
            self._canvases[shape] = self._canvas(shape, self._faces, self._points, len(self._faces))
        (fx, fy), (cx, cy) = focal * scale, (middle + 0.5) * scale - 0.5
        self._canvases[shape].draw(
            np.array([[fx, 0, cx, 0], [0, fy, cy, 0], [0, 0, 0, 1], [0, 0, 1, 0]]) @ pose
        )
        return self._canvases[shape]

    def pinhole(
        self, posed: Posed, frame: int, scale: int, others: bool = False
    ) -> tuple[NDArray[np.intp], Map]:
        """The parts that `draw` shows, and 1 / depth."""
        canvas = self.draw(
            self.in_camera(posed, frame, others),
            np.eye(4),
            posed.focal,
            posed.middle,
            posed.view.clip.size,
            scale,
        )
        return self._part[canvas.nearest], canvas.nearness

    def parts(self, posed: Posed, frames: Sequence[int], others: bool = False) -> NDArray[np.intp]:
        """[frames, height, width] through the lens, or -1."""
        found = np.array([self.pinhole(posed, frame, 1, others)[0] for frame in frames])
        if posed.lens:
            size = np.array(posed.view.clip.size)
            pixels = np.stack(np.meshgrid(*map(np.arange, size)), axis=-1)
            at = (
                np.round(posed.rays(pixels)[..., :2] * posed.focal + posed.middle)
                .astype(int)
                .clip(0, size - 1)
            )
            found = found[:, at[..., 1], at[..., 0]]
        return found

    def outline(self, posed: Posed, frame: int) -> tuple[Indices, Floats, Floats]:
        """Points round the arms: their links [N], places on those [N, 3], and outward normals [N, 2]."""
        parts, nearness = self.pinhole(posed, frame, 2)
        mask = np.asarray(parts >= 0, np.uint8)
        contours = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
        at = np.concatenate(
            [np.zeros((0, 2), int), *(contour[:, 0] for contour in contours if len(contour) > 40)]
        )
        at = at[((at > 4) & (at < np.array(mask.shape[::-1]) - 5)).all(axis=1)]
        at = at[:: max(3, len(at) // _POINTS)]
        if not len(at):
            return np.zeros(0, np.intp), np.zeros((0, 3)), np.zeros((0, 2))
        steps = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
        around = sample(cv2.GaussianBlur(mask * 255, (0, 0), 2), at[:, None] + steps)
        normals = around[:, 2:] - around[:, :2]
        lengths = np.linalg.norm(normals, axis=1, keepdims=True)
        at, normals = at[lengths[:, 0] > 50], (normals / (lengths + 1e-9))[lengths[:, 0] > 50]
        pixels = (at + 0.5 + 0.45 * normals) / 2 - 0.5  # The outline passes outside its last pixel's centre.
        seen = (
            np.insert((pixels - posed.middle) / posed.focal, 2, 1, axis=1)
            / nearness[at[:, 1], at[:, 0], None]
        )
        links = self.links[parts[at[:, 1], at[:, 0]]]
        to_link = np.linalg.solve(posed.links[frame], posed.camera_in_world[frame])[links]
        return links, (to_link[:, :3, :3] @ seen[..., None])[..., 0] + to_link[:, :3, 3], normals


@dataclass(frozen=True, kw_only=True, eq=False)
class ArmOdds:
    """Some key frames of a fixed camera, and for each pixel the log odds that it shows an arm."""

    frames: list[int]
    pictures: NDArray[np.uint8]
    odds: Map
    agreement: float
    """The share of the drawn arms' pixels, where the background is known, that differ from it."""


def arm_odds(rasteriser: Rasteriser, posed: Posed, count: int, margin: float) -> ArmOdds:
    """From the arms' colours and the background's. The arms are drawn within `margin` pixels of the truth."""
    clip = posed.view.clip
    # Frames are spread along the arms' path and not over time, since they may be parked for most of that.
    path = np.cumsum(np.abs(np.diff(posed.joints, axis=0, prepend=posed.joints[:1])).sum(axis=1) + 1e-3)
    every = np.unique(
        np.searchsorted(path, np.linspace(0, path[-1], max(count, _PLATE_FRAMES))).clip(0, len(path) - 1)
    )
    pictures = np.array([clip.picture(frame) for frame in every])
    arms = rasteriser.parts(posed, every.tolist()) >= 0
    covered, chosen = grown(arms, margin), spaced(len(every), count)
    plate, counts = uncovered(pictures, covered)
    known, usual = counts > 0, plate.astype(np.float32) + 1
    codes = np.array([colour_codes(picture) for picture in pictures[chosen]])
    colours = pictures[chosen].astype(np.float32)
    shade = (np.einsum("fhwc,hwc->fhw", colours, usual) / (usual**2).sum(axis=2)).clip(*_SHADE)
    errors = colours - shade[..., None] * usual
    squared = np.einsum("fhwc,fhwc->fhw", errors, errors) / _NOISE**2 + ((1 - shade) / 0.2) ** 2
    core = grown(arms[chosen], -1)
    own = histogram(codes[core & ((squared > 9) | ~known)])
    rest = histogram(codes[~covered[chosen]][::5])
    # A colour's density about the plate's is put in units of a bin, of which that spread covers a few.
    background = (
        np.where(known, 0.3 * np.exp(-squared / 2) + 0.03 * rest[codes], rest[codes]) + 0.05 / COLOURS
    )
    return ArmOdds(
        frames=every[chosen].tolist(),
        pictures=pictures[chosen],
        odds=(np.log((own[codes] + 0.05 / COLOURS) / background) * np.where(known, 1, 0.5)).astype(
            np.float32
        ),
        agreement=float((squared > 9)[core & known].mean()) if (core & known).any() else 0.0,
    )


def hand_odds(rasteriser: Rasteriser, posed: Posed, count: int, gripper: Gripper) -> ArmOdds:
    """Likewise for a wrist camera's own fingers. Its agreement is an intersection over a union."""
    view, rig = posed.view, posed.model.kinematics.rig
    empty = np.flatnonzero(~holding(view.motion, rig.grippers)[view.clip.rows])
    # Not the first or the last: a parked hand often faces the other arm, which has its fingers' colours.
    middles = np.unique(((np.arange(count) + 0.5) / count * len(empty)).astype(int))
    frames = empty[middles].tolist() if len(empty) else [0]
    pictures, drawn = np.array([view.clip.picture(f) for f in frames]), rasteriser.parts(posed, frames) >= 0
    seen = gripper_masks(pictures, gripper)
    odds = np.where(grown(seen, 4), finger_odds(pictures, gripper), -3).astype(np.float32)
    return ArmOdds(
        frames=frames,
        pictures=pictures,
        odds=odds,
        agreement=float(
            np.quantile((seen & drawn).sum(axis=(1, 2)) / (seen | drawn).sum(axis=(1, 2)).clip(1), 0.75)
        ),
    )


class SilhouetteTerm:
    """Points of the arms' outline in one view, each held to the edge that is nearest to it now."""

    def __init__(self, model: Model, view: View, rasteriser: Rasteriser, seen: ArmOdds, reach: float) -> None:
        self.model, self.view = model, view.rigid
        posed, found = model.posed(self.view), []
        for frame, picture, odds in zip(seen.frames, seen.pictures, seen.odds, strict=True):
            links, points, normals = rasteriser.outline(posed, frame)
            frames = np.full(len(links), frame)
            in_camera = posed.in_camera(frame, _in_world(posed, frames, links, points))
            pixels = posed.pixels(in_camera)
            noise = np.hypot(max(reach / 5, 0.6), _SHAPE_ERROR * posed.focal[1] / in_camera[:, 2])
            shifts, weights = find_edges(picture, odds, pixels, normals, reach)
            found.append(
                (frames, links, points, normals, (pixels * normals).sum(axis=1) + shifts, noise, weights)
            )
        every = [np.concatenate(column) for column in zip(*found, strict=True)]
        self.sought = len(every[0])
        """How many points of the outline are in view."""
        self._frames, self._links, self._points, self._normals, self._targets, self._noise, self._weights = (
            column[every[-1] > 0.15] for column in every
        )
        if not view.fixed and len(self._noise):
            # Every frame repeats the errors of shape, so fingers that are not quite the model's say little.
            misfit = max(np.median(np.abs(self.errors())) / _FINGER_ERROR, 1)
            self._noise, self._weights = self._noise * misfit, self._weights / misfit

    def errors(self, values: Floats | None = None) -> Floats:
        """Pixels, for each point whose edge was found."""
        posed = self.model.posed(self.view, values)
        return self._errors(posed, _in_world(posed, self._frames, self._links, self._points))

    def _errors(self, posed: Posed, points: Floats) -> Floats:
        pixels = posed.pixels(posed.in_camera(self._frames, points))
        return np.asarray((pixels * self._normals).sum(axis=1) - self._targets)

    def __call__(self, values: Floats, derivatives: bool) -> Quadratic:
        posed = self.model.posed(self.view, values)
        points, columns, jacobian = _in_world(posed, self._frames, self._links, self._points), None, None
        if derivatives and len(points):
            columns, both = posed.jacobian(self._frames, self._links, points)
            jacobian = np.einsum("mi,mic->mc", self._normals, both) / self._noise[:, None]
        return cauchy(
            self._errors(posed, points) / self._noise, _INDEPENDENT * self._weights, columns, jacobian
        )


def _in_world(posed: Posed, frames: Indices, links: Indices, points: Floats) -> Floats:
    poses = posed.links[frames, links]
    return np.asarray((poses[:, :3, :3] @ points[..., None])[..., 0] + poses[:, :3, 3])
