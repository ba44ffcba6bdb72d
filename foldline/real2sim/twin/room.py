"""The table and the room round it, stitched from the frames that show them.

Everything is taken to lie on the table's plane, or on a dome that stands on it. So whatever stands on the
table is right only from near where it was seen. A few large pieces keep such things whole, where a blend of
many frames would smear them. The work is done on a fisheye map about the dome's centre, which looks straight
down.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.datasets import Episode
from foldline.real2sim.twin.adjustment import Adjustment
from foldline.real2sim.twin.clips import Mask, Picture
from foldline.real2sim.twin.faces import without_faces
from foldline.real2sim.twin.frames import clear_of_arms, object_masks, whole_frames
from foldline.real2sim.twin.model import Placement, Posed, View
from foldline.real2sim.twin.mosaic import Grid, Still
from foldline.real2sim.twin.pictures import Map, averaged, filled_in, grown, spaced_along
from foldline.sim1.arrays import Floats
from foldline.sim1.render.room import surround_directions

_ROUGH, _FINE = 192, 1536  # Cells across the map, for choosing frames and for pasting them
_FIELD = np.radians(135)  # From the map's middle to its edge
_RINGS, _WAYS = 384, 96  # Cells from its middle and round it, for filling gaps
_BELOW = np.radians(40)  # From its middle, within which a gap is only in the table
_FRAMES, _MOST_PIECES = 24, 32  # Of each clip, and in all
_RADII = (1.0, 1.5, 2.5)  # Times the distance to the table's farthest corner
_OTHER = 0.3  # In the logarithm of a colour, from which it is of something else
_TABLE, _SURROUND = 1536, (2048, 1024)  # Pixels


@dataclass(frozen=True, kw_only=True, eq=False)
class Room:
    """As `[look]` takes it."""

    table: Picture
    surround: Picture
    centre: Floats
    radius: float


@dataclass(frozen=True, kw_only=True, eq=False)
class _Frame:
    """One that may be used."""

    posed: Posed
    still: Still

    def on(self, points: Floats) -> tuple[Map, Map]:
        """[n, n, 2] its pixels of the map's `points`, and [n, n] how many cover a cell, or 0."""
        seen, size = self.posed.in_camera(self.still.frame, points), np.array(self.posed.view.clip.size)
        ahead = seen[..., 2] > 0.3 * np.linalg.norm(seen, axis=2)
        pixels = np.full((*ahead.shape, 2), -1000, np.float32)
        pixels[ahead] = self.posed.pixels(seen[ahead]).clip(-size, 2 * size)
        down, across = np.gradient(pixels, axis=(0, 1))
        area = np.abs(down[..., 0] * across[..., 1] - down[..., 1] * across[..., 0]) * grown(ahead, -1)
        return pixels, area * cv2.remap(self.clear, pixels, None, cv2.INTER_NEAREST)

    @property
    def clear(self) -> NDArray[np.uint8]:
        return np.pad(self.still.clear[2:-2, 2:-2], 2).astype(np.uint8)


def fit_room(
    adjustment: Adjustment,
    episodes: Sequence[Episode],
    table: Sequence[float],
    empties: Mapping[Placement, Picture],
) -> Room | None:
    """`empties` are the fixed cameras' backgrounds. They only fill what no wrist camera shows."""
    frames = [frame for view in adjustment.views if not view.fixed for frame in _frames(adjustment, view)]
    eyes = [frame.posed.camera_in_world[frame.still.frame] for frame in frames]
    for view in {view.placement: view for view in adjustment.views if view.placement in empties}.values():
        picture = np.asarray(
            cv2.resize(empties[view.placement], view.clip.size, interpolation=cv2.INTER_AREA), np.uint8
        )
        still = Still(frame=0, picture=picture, clear=np.ones(picture.shape[:2], bool))
        frames.append(_Frame(posed=adjustment.model.posed(view), still=still))
    if not frames:
        return None
    low, high = np.reshape(table, (2, 2)).T
    raised = sorted(eyes, key=lambda eye: eye[2, 2])[-len(eyes) // 4 :]  # Those that see most of the room
    centre = np.mean([eye[:3, 3] for eye in raised], axis=0) if eyes else np.append((low + high) / 2, 0.4)
    centre = np.append(centre[:2], max(centre[2], 0.25)).round(3)
    corner = float(np.linalg.norm([*np.maximum(high - centre[:2], centre[:2] - low), centre[2]]))
    tried = [
        _Map(frames[:: 1 + len(frames) // 80], centre, round(corner * times + 0.01, 2)) for times in _RADII
    ]
    radius = min(tried, key=lambda one: one.disagreement(tried[0].raised)).radius
    fisheye = _Map(frames, centre, radius).stitched(episodes, empties)
    if fisheye is None:
        return None

    def towards(ways: Floats) -> Picture:
        flat = np.hypot(ways[..., :1], ways[..., 1:2]) + 1e-9
        at = (ways[..., :2] / flat * np.arctan2(flat, -ways[..., 2:]) / _FIELD + 1) * _FINE / 2 - 0.5
        return np.asarray(
            cv2.remap(fisheye, at.astype(np.float32), None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE),
            np.uint8,
        )[::-1]

    columns, rows = np.round((high - low) / (high - low).max() * _TABLE).astype(int).tolist()
    top = Grid(centre=(low + high) / 2, size=high - low, shape=(rows, columns)).points - centre
    surround = towards(surround_directions(*((np.arange(n) + 0.5) / n for n in _SURROUND))).copy()
    walls = np.s_[len(surround) // 4 : 2 * len(surround) // 3]  # From 45 degrees up to 30 down
    surround[walls] = without_faces(surround[walls], panorama=True)
    return Room(table=towards(top), surround=surround, centre=centre, radius=radius)


def _frames(adjustment: Adjustment, view: View) -> list[_Frame]:
    """Evenly along the camera's path. An object that was not found could be anywhere."""
    if adjustment.sightings and not (
        view.episode in adjustment.sightings and view in adjustment.seeing(view.episode)
    ):
        return []
    posed = adjustment.model.posed(view)
    ahead = posed.camera_in_world[:, :3, 3] + 0.2 * posed.camera_in_world[:, :3, 2]
    frames = spaced_along(ahead, _FRAMES).tolist()
    clear = clear_of_arms(adjustment, view, frames) & ~object_masks(adjustment, view, frames)
    return [
        _Frame(
            posed=posed,
            still=Still(frame=frame, picture=view.clip.picture(frame), clear=grown(grown(own, -4), 4)),
        )
        for frame, own in zip(frames, clear, strict=True)
    ]


def _points(cells: int, centre: Floats, radius: float) -> Floats:
    """[cells, cells, 3] m."""
    flat = np.stack(np.meshgrid(*[(np.arange(cells) + 0.5) / cells * 2 - 1] * 2), axis=-1) * _FIELD
    angle = np.linalg.norm(flat, axis=2, keepdims=True)
    ways = np.dstack([flat / angle * np.sin(angle.clip(max=3)), -np.cos(angle.clip(max=3))])
    return np.asarray(centre + ways * np.minimum(centre[2] / np.maximum(-ways[..., 2:], 1e-9), radius))


class _Map:
    """Every frame, roughly."""

    def __init__(self, frames: Sequence[_Frame], centre: Floats, radius: float) -> None:
        self.radius, self._frames, self._centre = radius, frames, centre
        points, colours, areas = _points(_ROUGH, centre, radius), [], []
        self.raised = points[..., 2] > 1e-3
        for frame in frames:
            pixels, area = frame.on(points)
            soft = cv2.GaussianBlur(frame.still.picture, (0, 0), 2)
            colours.append(np.log(cv2.remap(soft, pixels, None, cv2.INTER_LINEAR) + np.float32(25)))
            areas.append(area)
        self._colours, self._areas = np.array(colours), np.array(areas)
        self._seen = self._areas > 0
        self._fixed = np.array([frame.posed.view.fixed for frame in frames])
        for _ in range(2):  # Each frame has an exposure and a white balance of its own.
            usual = _median(self._colours, self._seen)
            offsets = np.array(
                [
                    np.median((own - usual)[seen], axis=0) if seen.any() else np.zeros(3)
                    for own, seen in zip(self._colours, self._seen, strict=True)
                ]
            )
            # The cloth and the links have a fixed camera's colours, so the table must too.
            offsets -= offsets[self._fixed].mean(axis=0) if self._fixed.any() else 0
            self._colours -= offsets[:, None, None]
        self._seen[self._fixed] &= ~grown(self._seen[~self._fixed].any(axis=0), -4)
        self._usual = _median(self._colours, self._seen)

    def disagreement(self, where: Mask) -> float:
        """Between the frames, about those cells."""
        shared = self._seen & where & (self._seen.sum(axis=0) > 3)
        return float(np.abs(self._colours - self._usual)[shared].mean()) if shared.any() else 0.0

    def stitched(self, episodes: Sequence[Episode], empties: Mapping[Placement, Picture]) -> Picture | None:
        """The map itself."""
        picture, known = np.zeros((_FINE, _FINE, 3), np.uint8), np.zeros((_FINE, _FINE), np.float32)
        points = _points(_FINE // 4, self._centre, self.radius)
        for number, taken in self._pieces():
            frame, view = self._frames[number], self._frames[number].posed.view
            whole = (
                empties[view.placement]
                if view.fixed
                else whole_frames(episodes[view.episode], view, [frame.still.frame])[0]
            )
            pixels = frame.on(points)[0]
            rough = np.ascontiguousarray(cv2.resize(pixels, (_ROUGH,) * 2, interpolation=cv2.INTER_AREA))
            own = np.log(
                cv2.remap(cv2.GaussianBlur(frame.still.picture, (0, 0), 2), rough, None, cv2.INTER_LINEAR)
                + np.float32(25)
            )
            alike = self._seen[number] & (np.abs(self._colours[number] - self._usual).max(axis=2) < _OTHER)
            gain = np.exp(averaged(self._usual - own, alike, 3))
            left, top, width, height = np.multiply(
                cv2.boundingRect(grown(taken, 2).astype(np.uint8)), _FINE // _ROUGH
            )
            box = np.s_[top : top + height, left : left + width]
            at, gain, share = (
                cv2.resize(each, (_FINE,) * 2)[box]
                for each in (pixels, gain, cv2.blur(taken.astype(np.float32), (3, 3)))
            )
            room = cv2.distanceTransform(frame.clear, cv2.DIST_L2, 3)
            room = np.minimum(cv2.remap(room, at, None, cv2.INTER_LINEAR) / 6, 1)
            share = np.maximum(share, (share > 0.1) * (1 - known[box])) * room
            at = ((at + 0.5) * np.divide(whole.shape[1::-1], view.clip.size) - 0.5).astype(np.float32)
            new = (
                ((cv2.remap(whole, at, None, cv2.INTER_CUBIC) + np.float32(25)) * gain - 25)
                .clip(0, 255)
                .astype(np.uint8)
            )
            picture[box] = cv2.blendLinear(new, picture[box], share, known[box] * (1 - share) + 1e-6)
            known[box] += share * (1 - known[box])
        return filled_round(picture, known > 0.3) if known.max() > 0.3 else None

    def _pieces(self) -> Iterator[tuple[int, Mask]]:
        """Frames in turn, each with the cells that it shows much better than those before."""
        typical = _median(self._areas[..., None], self._seen)[..., 0] + 1e-6
        worth = np.sqrt(np.minimum(self._areas / typical, 2)) * self._lasting()
        focus = np.array([cv2.Laplacian(frame.still.picture, cv2.CV_32F).std() for frame in self._frames])
        worth *= (
            np.sqrt(focus / focus.max(initial=1))[:, None, None]
            * np.where(self._fixed, 0.2, 1)[:, None, None]
        )
        wanted = np.sqrt((np.minimum(self._areas, 2 * typical) * self._seen).sum(axis=0))
        cells, best = np.nonzero(wanted), np.zeros(wanted.shape, np.float32)
        each = worth[:, cells[0], cells[1]]
        for _ in range(_MOST_PIECES):
            gains = np.maximum(each - 1.6 * best[cells], 0) @ wanted[cells]
            if gains[number := int(gains.argmax())] <= 0.002 * best[cells] @ wanted[cells]:
                return
            better = worth[number] > 1.6 * best
            taken = grown(grown(better, -1), 1) | (better & (best == 0))
            best[taken], each[number] = worth[number][taken], 0
            if taken.any():
                yield number, taken

    def _lasting(self) -> Map:
        """[frames, n, n] from 0, for what few other episodes show, to 1 for what most frames do."""
        numbers = np.array([-1 if f.posed.view.fixed else f.posed.view.episode for f in self._frames])
        maps = {
            n: (_median(self._colours[numbers == n], seen := self._seen[numbers == n]), seen.any(axis=0))
            for n in set(numbers.tolist()) - {-1}
        }
        found = []
        for number, own, seen in zip(numbers, self._colours, self._seen, strict=True):
            others = [
                (there, there & (np.abs(own - usual).max(axis=2) < _OTHER))
                for n, (usual, there) in maps.items()
                if n != number
            ]
            kept = seen
            if number >= 0 and len(maps) > 2:
                showing, agreeing = np.sum(others, axis=0)
                kept = seen & ~grown(grown(seen & (3 * agreeing <= showing), -1), 2)
            off = averaged(np.abs(own - self._usual).max(axis=2), seen, 1.5)[..., 0] if seen.any() else 0
            found.append(kept / (1 + (off / _OTHER) ** 4))
        return np.array(found, np.float32)


def filled_round(fisheye: Picture, known: Mask) -> Picture:
    """A gap in the room is filled from its sides, since arms stand upright and tables and walls lie level."""
    half = len(fisheye) / 2
    both = np.dstack([fisheye * known[..., None], 255 * known]).astype(np.uint8)
    rings = cv2.warpPolar(both, (_RINGS, 8 * _WAYS), (half, half), half, cv2.WARP_FILL_OUTLIERS)
    # With far fewer cells round a ring than across the rings, a smooth fill spreads mostly along them.
    rings = np.tile(cv2.resize(rings, (_RINGS, _WAYS), interpolation=cv2.INTER_AREA), (3, 1, 1))
    colours = (255.0 * rings[..., :3] / rings[..., 3:].clip(1)).clip(0, 255).astype(np.uint8)
    if not (seen := rings[..., 3] > 127).any():
        return filled_in(fisheye, known, 6)
    across, down = np.meshgrid(*[np.arange(len(fisheye), dtype=np.float32) - half] * 2)
    out, way = cv2.cartToPolar(across / half, down / half)
    at = out * _RINGS, (way / np.float32(2 * np.pi) + 1) * _WAYS - 0.5
    level = cv2.remap(filled_in(colours, seen, 0.5), *at, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    inside = cv2.distanceTransform(known.astype(np.uint8), cv2.DIST_L2, 3)
    share = (np.clip((out * _FIELD - _BELOW) / 0.2, 0, 1) * np.maximum(1 - inside / 6, 0)).astype(np.float32)
    return np.asarray(cv2.blendLinear(level, filled_in(fisheye, known, 6), share, 1 - share), np.uint8)


def _median(values: Map, seen: Mask) -> Map:
    """Over the first axis, where they are `seen`, or 0."""
    cells = seen.any(axis=0)
    ordered = np.sort(np.where(seen[:, cells, None], values[:, cells], np.inf), axis=0)
    found = np.zeros(values.shape[1:], np.float32)
    found[cells] = np.take_along_axis(ordered, (seen[:, cells].sum(axis=0)[None, :, None] - 1) // 2, axis=0)[
        0
    ]
    return found
