"""Choosing the episodes that a set-up is fitted to, and reading their video."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest

import numpy as np

from foldline.datasets import Episode
from foldline.datasets.cameras import feature_key
from foldline.real2sim.twin.clips import Clip, Picture, first_picture, read_clip, same_view
from foldline.reporter import Reporter

_JOINTLY = 6  # Episodes. More add time, and little that these have not shown.


def camera_places(episodes: Sequence[Episode], name: str, stays: bool) -> list[int | None]:
    """Episodes share a fixed camera's place if they share its background."""
    known: list[Picture] = []
    places: list[int | None] = []
    for episode in episodes:
        if stays or (picture := first_picture(episode, feature_key(name))) is None:
            places.append(0 if stays else None)
            continue
        places.append(next((n for n, other in enumerate(known) if same_view(other, picture)), len(known)))
        known += [picture] * (places[-1] == len(known))
    return places


def varied_episodes(places: Mapping[str, Sequence[int | None]], episodes: int) -> list[int]:
    """The episodes to fit jointly: from each arrangement of the cameras in turn, the commonest first."""
    groups: dict[tuple[int | None, ...], list[int]] = {}
    for number in np.random.default_rng(0).permutation(episodes).tolist():
        groups.setdefault(tuple(own[number] for own in places.values()), []).append(number)
    in_turn = zip_longest(*sorted(groups.values(), key=lambda numbers: -len(numbers)))
    return sorted([number for numbers in in_turn for number in numbers if number is not None][:_JOINTLY])


def read_clips(
    episodes: Sequence[Episode], names: Sequence[str], wrists: Mapping[str, int], reporter: Reporter
) -> dict[tuple[str, int], Clip]:
    """By camera and episode, those that have video."""
    wanted = [(name, number) for name in names for number in range(len(episodes))]
    clips = dict[tuple[str, int], Clip]()
    # Decoding and tracking release the interpreter's lock.
    with reporter.stage("track video") as progress, ThreadPoolExecutor(2) as pool:
        read = pool.map(
            lambda one: read_clip(episodes[one[1]], feature_key(one[0]), one[0] not in wrists), wanted
        )
        for done, (key, clip) in enumerate(zip(wanted, read, strict=True), 1):
            clips |= {key: clip} if clip else {}
            progress(done, len(wanted))
    return clips
