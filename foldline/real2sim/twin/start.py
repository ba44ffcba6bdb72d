"""Where the joint fit starts: the arms' conventions, each wrist camera's arm, and a pose for every camera."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldline.real2sim.twin.conventions import likely_conventions, reversed_joint
from foldline.real2sim.twin.kinematics import Kinematics
from foldline.real2sim.twin.model import Guess, Motion
from foldline.real2sim.twin.search import Found, Recording, find_fixed, find_wrist, refit

Place = tuple[str, int]
"""A camera's name, and the number of one of the places that it stood in."""

_CLEARLY = 0.9  # The share of the usual convention's cost that another must be under


@dataclass(frozen=True, kw_only=True, eq=False)
class Freedom:
    """What the search may change."""

    conventions: bool
    """Whether joints may be reversed, or their zeros moved by quarter turns."""
    any_roll: bool
    """Whether the last joint's zero may be anywhere, as on an arm that its user calibrates."""
    bases: bool
    mounts: frozenset[str]
    """The wrist cameras that may be moved to the other arm."""


def find_start(
    kinematics: Kinematics,
    motions: Sequence[Motion],
    recordings: Mapping[Place, Sequence[Recording]],
    wrists: Mapping[str, int],
    free: Freedom,
    hints: Callable[[str, Guess], list[Found]],
) -> tuple[Guess, dict[Place, Found]]:
    """`wrists` gives each wrist camera's arm. A place with too few tracks is left out of the result.

    `hints` gives the poses that are worth trying for a fixed camera.
    """
    guesses = likely_conventions(kinematics, motions) if free.conventions else [Guess.usual(kinematics)]
    richest = sorted(recordings, key=lambda place: -sum(len(clip.frames) for _, clip in recordings[place]))
    fixed, found = [place for place in richest if place[0] not in wrists], {}
    guess = guesses[0]
    if fixed and (
        best := _from_a_fixed_camera(
            kinematics, guesses, recordings[fixed[0]], free, hints(fixed[0][0], guess)
        )
    ):
        guess, found[fixed[0]] = best.guess, best
    for place in (place for place in richest if place[0] in wrists):
        own, arm = recordings[place], wrists[place[0]]
        arms = sorted(range(len(guess.bases)), key=lambda other: other != arm)[
            : 1 + (place[0] in free.mounts)
        ]
        tried = [find_wrist(kinematics, guess, own, each, free.any_roll) for each in arms]
        if not found:
            tried += [find_wrist(kinematics, other, own, arm, free.any_roll) for other in guesses[1:]]
        if not (best := _clearly_best(tried)):
            continue
        for joint in (0, -1)[bool(found) :] if free.conventions else ():
            arm = int(kinematics.arm_of[best.link])
            other = find_wrist(
                kinematics, reversed_joint(kinematics, best.guess, joint), own, arm, free.any_roll
            )
            best = _clearly_best([best, other]) or best
        guess, found[place] = best.guess, best
    for place in fixed[1:]:
        starts = [other for (name, _), other in found.items() if name == place[0]][:2] + hints(
            place[0], guess
        )
        if best := find_fixed(kinematics, guess, recordings[place], starts):
            found[place] = best
    return guess, found


def _from_a_fixed_camera(
    kinematics: Kinematics,
    guesses: Sequence[Guess],
    recordings: Sequence[Recording],
    free: Freedom,
    hints: Sequence[Found],
) -> Found | None:
    two = free.bases and len(kinematics.bases) > 1
    tried = [find_fixed(kinematics, guess, recordings, hints, move_base=two) for guess in guesses]
    if not (best := _clearly_best(tried)):
        return None
    others = [replace(best.guess, bases=kinematics.bases)]
    others += [replace(others[0], bases=kinematics.bases[::-1])] * two
    others += [reversed_joint(kinematics, guess, 0) for guess in others] * free.conventions
    best = (
        _clearly_best([best, *(find_fixed(kinematics, g, recordings, move_base=two) for g in others[1:])])
        or best
    )
    if free.conventions:
        other = replace(best, guess=reversed_joint(kinematics, best.guess, -1))
        best = _clearly_best([refit(kinematics, recordings, start) for start in (best, other)]) or best
    return best


def _clearly_best(tried: Sequence[Found | None]) -> Found | None:
    """The first, unless another explains the tracks clearly better."""
    costs = [np.inf if each is None else each.cost for each in tried]
    return tried[int(np.argmin(costs))] if min(costs) < _CLEARLY * costs[0] else tried[0]
