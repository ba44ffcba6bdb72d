"""Knowing an episode by its contents, whatever its number, and noticing that a dataset has been edited."""

import functools
import hashlib
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import StringConstraints

from foldline.datasets.episode import Episode, Video
from foldline.datasets.video.decoding import as_file
from foldline.datasets.video.mp4 import opened
from foldline.errors import BadInput

Signature = Annotated[str, StringConstraints(pattern=r"^([0-9a-f]{8})+$")]

_DIGITS, _FRAMES = 8, 8
_RUNS, _RUN_ROWS = 4, 6  # Keeping one row in six leaves a row of each run.
_WINDOWS, _WINDOW_ROWS = 6, 32
_LEAST_STOPS = 12  # Rows of a window at which a joint stops. Scripted episodes have few, and may share them.


def signature(episode: Episode) -> str:
    """Checksums of a few states, and of how the joints turn in a few windows of its motion.

    A trimmed or thinned copy still has some of the states. A copy in other units or from other zeros has
    the same turns, if the recording is as irregular as an encoder's.
    """
    state = episode.state
    # Episodes share their resting poses, so rows in which several joints move are taken if there are any.
    moving = np.flatnonzero((state[1:] != state[:-1]).mean(axis=1) >= 1 / 3) + 1
    rows = moving if len(moving) >= 2 else np.arange(len(state))
    starts = np.unique((np.arange(_RUNS) + 0.5) * len(rows) // _RUNS).astype(int)
    runs = rows[np.minimum(starts[:, None] + np.arange(_RUN_ROWS), len(rows) - 1)].ravel()
    windows = _window_checksums(state)
    places = sorted({int((n + 0.5) * len(windows) / _WINDOWS) for n in range(_WINDOWS) if windows})
    return "".join(dict.fromkeys([*_row_checksums(state[runs]), *(windows[place] for place in places)]))


class Signatures:
    """Some episodes' signatures, in which to look other episodes up."""

    def __init__(self, signatures: Iterable[str] = ()) -> None:
        self._holders: dict[str, list[int]] = defaultdict(list)
        self._needed: list[int] = []
        for one in signatures:
            self.add(one)

    def add(self, signature: str) -> None:
        """It is given the next number, from 0."""
        parts = {signature[at : at + _DIGITS] for at in range(0, len(signature), _DIGITS)}
        for part in parts:
            self._holders[part].append(len(self._needed))
        self._needed.append(min(2, len(parts)))  # One row may be shared by chance.

    def matches(self, episode: Episode) -> list[int]:
        """The numbers of the signatures that are of this recording."""
        state = episode.state
        rows = {*_row_checksums(state), *_window_checksums(state)} if self._needed else set()
        hits = Counter(number for row in rows for number in self._holders.get(row, ()))
        return sorted(number for number, count in hits.items() if count >= self._needed[number])

    def __contains__(self, episode: Episode) -> bool:
        return bool(self.matches(episode))


def fingerprint(episodes: Iterable[Episode]) -> str:
    """A hash of the episodes' names and motion."""
    digest = hashlib.sha256()
    for episode in episodes:
        for part in (episode.name.encode(), episode.state.tobytes(), episode.action.tobytes()):
            digest.update(part)
    return digest.hexdigest()


def recording_checksum(episodes: Iterable[Episode]) -> str:
    """A hash of what `fingerprint` leaves out: times, instructions, groups, other features and pictures."""
    digest, packets = hashlib.sha256(), functools.lru_cache(maxsize=64)(_packet_checksums)
    for episode in episodes:
        digest.update(repr((episode.task, episode.group)).encode() + episode.time.astype("<f4").tobytes())
        for key in sorted(episode.extras):
            digest.update(key.encode() + np.ascontiguousarray(episode.extras[key]).tobytes())
        for key, video in sorted(episode.videos.items()):
            try:
                file = as_file(video)
                parts = packets(file.path)[file.start :][: file.length] if file else _frame_checksums(video)
            except BadInput:  # Whatever needs these pictures says what is wrong with them.
                parts = []
            digest.update(key.encode() + np.array(parts, "<u4").tobytes())
    return digest.hexdigest()


def _row_checksums(state: np.ndarray) -> list[str]:
    return [f"{zlib.crc32(row.tobytes()):08x}" for row in (state + 0).astype("<f4")]


def _window_checksums(state: np.ndarray) -> list[str]:
    """At each row a joint goes on, turns back or stands still, whatever its scale, sign and zero."""
    steps = np.sign(np.nan_to_num(np.diff(state, axis=0))).astype(np.int8)
    turns = steps[1:] * steps[:-1]
    stops = np.cumsum([0, *((steps[1:] == 0) & (steps[:-1] != 0)).any(axis=1)])
    irregular = np.flatnonzero(stops[_WINDOW_ROWS:] - stops[:-_WINDOW_ROWS] >= _LEAST_STOPS)
    return [f"{zlib.crc32(turns[start : start + _WINDOW_ROWS].tobytes()):08x}" for start in irregular]


def _packet_checksums(path: Path) -> Sequence[int]:
    """In the order shown. Nothing is decoded, so they do not depend on the decoder."""
    with opened(path) as container:
        packets = (one for one in container.demux(video=0) if one.pts is not None and not one.is_discard)
        return [checksum for _, checksum in sorted((one.pts, zlib.crc32(bytes(one))) for one in packets)]


def _frame_checksums(video: Video) -> Sequence[int]:
    rows = np.linspace(0, len(video) - 1, _FRAMES).astype(int).tolist() if len(video) else []
    return [zlib.crc32(frame.tobytes()) for frame in video.read(rows)]
