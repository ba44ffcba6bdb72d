"""One camera's video of one episode, reduced to key frames and the tracks of corners between them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.datasets import Episode
from foldline.errors import BadInput
from foldline.sim1.arrays import Floats

Picture = NDArray[np.uint8]
Mask = NDArray[np.bool_]

LONGEST_SIDE = 320  # Pixels. Thresholds in pixels, here and in the fits, are for pictures of about this size.
TRACK_LENGTH = 7  # Key frames
_KEY_RATE, _TRACKING_RATE = 6.0, 20.0  # Hz
_MOST_KEYS = 150
_MOST_LIVE = 160  # Tracks
_RETURN = 0.4  # Pixels by which a corner that is tracked back may miss its start
_LEAST_TRAVEL = 5.0  # Pixels
_BLANK = 2.0  # Grey levels. A picture with less contrast is black, or covered.
_TILE, _SEARCH = 24, 5  # Pixels
_FLOW = {"winSize": (13, 13), "maxLevel": 3}


@dataclass(frozen=True, kw_only=True, eq=False)
class Clip:
    """F key frames and N tracks."""

    rows: NDArray[np.intp]
    """[F] each key frame's row in the episode."""
    jpegs: Sequence[NDArray[np.uint8]]
    size: tuple[int, int]
    """Width and height, as reduced."""
    frames: NDArray[np.intp]
    """[N, TRACK_LENGTH] the key frames of each track. Its last is repeated to fill the row."""
    pixels: Floats
    """[N, TRACK_LENGTH, 2] (column, row)."""

    def picture(self, frame: int | np.integer) -> Picture:
        """[height, width, 3] RGB."""
        return np.asarray(cv2.imdecode(self.jpegs[int(frame)], cv2.IMREAD_COLOR_RGB), np.uint8)


def reduced(picture: Picture, longest: int = LONGEST_SIDE) -> Picture:
    """With no side over `longest` pixels."""
    size = np.array(picture.shape[1::-1])
    size = np.round(size * min(1, longest / size.max())).astype(int)
    return np.asarray(cv2.resize(picture, size.tolist(), interpolation=cv2.INTER_AREA), np.uint8)


def read_clip(episode: Episode, key: str, fixed: bool, end: int | None = None) -> Clip | None:
    """Of the rows before `end`. None if there is no picture. In a `fixed` camera, only motion is tracked."""
    if key not in episode.videos or len(episode) < 2:
        return None
    count = min(end or len(episode), len(episode))
    rate = (len(episode) - 1) / max(float(episode.time[-1] - episode.time[0]), 1e-3)
    stride = max(1, int(rate / _TRACKING_RATE + 0.5))
    every = stride * max(1, round(rate / stride / _KEY_RATE))
    rows, jpegs, tracker, picture = list[int](), [], _Tracker(fixed), None
    try:
        for row, whole in zip(range(count), episode.videos[key].frames(), strict=False):
            is_key = (row % every == 0 and len(rows) < _MOST_KEYS) or row == count - 1
            tracked = len(rows) < _MOST_KEYS
            if not (is_key or (tracked and row % stride == 0)):
                continue
            small = reduced(whole)
            grey = np.asarray(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), np.uint8)
            if grey.std() < _BLANK:
                continue
            if tracked:
                tracker.follow(grey, len(rows) if is_key else None)
            if is_key:
                picture = small
                rows.append(row)
                quality = [cv2.IMWRITE_JPEG_QUALITY, 96, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, 0x111111]
                jpegs.append(cv2.imencode(".jpg", small[..., ::-1], quality)[1])
    except BadInput:  # The frames before the damage, and the other episodes, may be enough.
        pass
    if picture is None:
        return None
    frames, pixels = tracker.tracks()
    return Clip(
        rows=np.array(rows),
        jpegs=jpegs,
        size=(picture.shape[1], picture.shape[0]),
        frames=frames,
        pixels=pixels,
    )


class _Tracker:
    """Lucas-Kanade from picture to picture. Tracks begin, and are written down, at key frames."""

    def __init__(self, fixed: bool) -> None:
        self._fixed, self._before = fixed, np.zeros((0, 0), np.uint8)
        self._places, self._live = np.zeros((0, 2), np.float32), np.zeros(0, np.intp)
        self._seen: list[list[tuple[float, float, float]]] = []

    def follow(self, grey: Picture, key: int | None) -> None:
        if len(self._live):
            self._places, kept = flow(self._before, grey, self._places)
            self._places, self._live = self._places[kept], self._live[kept]
        if key is not None:
            for number, (column, row) in zip(self._live, self._places.tolist(), strict=True):
                self._seen[number].append((key, column, row))
            going = np.array([len(self._seen[number]) < TRACK_LENGTH for number in self._live], bool)
            self._places, self._live = self._places[going], self._live[going]
            self._begin(grey, key)
        self._before = grey

    def _begin(self, grey: Picture, key: int) -> None:
        where = np.full(grey.shape, 255, np.uint8)
        if self._fixed:
            if not self._before.size:
                return
            where[:] = cv2.dilate(
                (cv2.absdiff(grey, self._before) > 10).astype(np.uint8), np.ones((5, 5), np.uint8)
            )
        for place in self._places.round().astype(int).tolist():
            cv2.circle(where, place, 4 if self._fixed else 8, 0, -1)
        wanted = min(_MOST_LIVE - len(self._live), _MOST_LIVE // 2)
        if wanted < 1 or not where.any():
            return
        found = cv2.goodFeaturesToTrack(grey, wanted, 0.01, 4 if self._fixed else 9, mask=where, blockSize=5)
        if found is not None:
            self._live = np.append(self._live, len(self._seen) + np.arange(len(found)))
            self._places = np.concatenate([self._places, found.reshape(-1, 2)])
            self._seen += [[(key, column, row)] for column, row in found.reshape(-1, 2).tolist()]

    def tracks(self) -> tuple[NDArray[np.intp], Floats]:
        padded = [own + own[-1:] * (TRACK_LENGTH - len(own)) for own in self._seen if len(own) > 2]
        table = np.reshape(padded, (-1, TRACK_LENGTH, 3))
        table = table[np.linalg.norm(np.ptp(table[..., 1:], axis=1), axis=1) > _LEAST_TRAVEL]
        return table[..., 0].astype(np.intp), table[..., 1:]


def flow(before: Picture, after: Picture, places: NDArray[np.float32]) -> tuple[NDArray[np.float32], Mask]:
    """Where `places` [N, 2] in one grey picture are in the next, and which can be followed back again."""
    ahead, found, _ = cv2.calcOpticalFlowPyrLK(before, after, places, None, **_FLOW)  # type: ignore[call-overload]
    back, returned, _ = cv2.calcOpticalFlowPyrLK(after, before, ahead, None, **_FLOW)  # type: ignore[call-overload]
    ahead, back = ahead.reshape(-1, 2), back.reshape(-1, 2)
    inside = ((ahead > 2) & (ahead < np.array(after.shape[::-1]) - 3)).all(axis=1)
    return ahead, (found & returned).ravel().astype(bool) & inside & (np.hypot(*(back - places).T) < _RETURN)


def detail(picture: Picture) -> Picture:
    """Grey, with the shading and the exposure taken out."""
    grey = np.log(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32) + 20)
    return np.clip(128 + 200 * (grey - cv2.GaussianBlur(grey, (0, 0), 4)), 0, 255).astype(np.uint8)


def same_view(first: Picture, second: Picture) -> bool:
    """Whether a fixed camera stood in one place for both. The arms and things on the table may have moved."""
    before, after = (cv2.GaussianBlur(detail(picture), (0, 0), 0.8) for picture in (first, second))
    still = shifted = textured = 0
    for top, left in itertools.product(
        *(range(_SEARCH, side - _TILE - _SEARCH + 1, _TILE) for side in before.shape)
    ):
        tile = before[top : top + _TILE, left : left + _TILE]
        if tile.std() > _BLANK:
            around = after[top - _SEARCH : top + _TILE + _SEARCH, left - _SEARCH : left + _TILE + _SEARCH]
            scores = cv2.matchTemplate(around, tile, cv2.TM_CCOEFF_NORMED)
            here = scores[_SEARCH, _SEARCH]
            textured, still = textured + 1, still + (here > max(0.7, scores.max() - 0.02))
            shifted += scores.max() > max(0.8, here + 0.1)
    return bool(still >= 0.15 * textured and still >= 0.7 * shifted)


def first_picture(episode: Episode, key: str) -> Picture | None:
    """Reduced. A camera may give a few black frames as it starts."""
    try:
        for whole in itertools.islice(episode.videos[key].frames() if key in episode.videos else (), 10):
            if (picture := reduced(whole)).std(axis=(0, 1)).max() >= _BLANK:
                return picture
    except BadInput:
        pass
    return None
