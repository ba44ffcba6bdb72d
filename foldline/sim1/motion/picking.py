"""The moves that most tasks are made of: reach, pinch, carry, let go and withdraw."""

import numpy as np

from foldline.settings import draw
from foldline.sim1.motion.path import Detour, Floats, Path, bow
from foldline.sim1.motion.settings import MotionSettings
from foldline.sim1.rigs import Hand

_PHASES = {"reach": 20, "descend": 10, "close": 7, "carry": 36, "open": 7, "rise": 8, "return": 12}
_PAUSE = 0.15  # s for the servos to catch up before the fingers move, and after

Timetable = dict[str, Floats]
"""When each phase begins and ends, in s."""


def timetables(duration: float, motion: MotionSettings, rng: np.random.Generator) -> list[Timetable]:
    """One for each hand. They differ only in that one runs a little late."""
    delays = rng.permutation([0.0, draw(rng, motion.arm_delay)])
    shares = np.array(list(_PHASES.values())) * rng.uniform(0.8, 1.2, len(_PHASES))
    lengths = shares / shares.sum() * (duration - delays.max() - 3 * _PAUSE)
    ends = np.cumsum(lengths + [_PAUSE * (phase in ("close", "carry", "open")) for phase in _PHASES])
    return [
        dict(zip(_PHASES, np.column_stack([ends - lengths, ends]) + delay, strict=True)) for delay in delays
    ]


def pick_and_place(
    hand: Hand,
    when: Timetable,
    grasp: Floats,
    release: Floats,
    detour: Detour,
    motion: MotionSettings,
    rng: np.random.Generator,
    *,
    pitch: float,
    across: tuple[float, float] | None = None,
) -> Path:
    """From where the hand is and back. `across` are the headings of a rope at `grasp` and `release`."""
    up, opening = np.array([0, 0, draw(rng, motion.hover)]), draw(rng, motion.opening)
    rest, rest_pitch = hand.pinch_in_world[:3, 3], float(-np.arcsin(hand.pinch_in_world[2, 0]))
    rolls = [0.0, 0.0]
    if across:
        rolls = [
            _roll_across(hand, place, heading)
            for place, heading in zip((grasp, release), across, strict=True)
        ]
        rolls = np.unwrap(rolls, period=np.pi).tolist()
        rolls = [roll - np.pi * round((np.mean(rolls) - hand.easy_roll) / np.pi) for roll in rolls]

    path = Path(rest, rest_pitch, 0.0)
    path.move(
        *when["reach"],
        position=grasp + up,
        pitch=pitch,
        roll=rolls[0],
        gap=opening,
        detour=_sway(motion, rng),
    )
    path.move(*_early(when["descend"]), position=grasp)
    path.move(*when["close"], gap=0.0)
    path.move(*when["carry"], position=release, roll=rolls[1], detour=detour)
    path.move(*when["open"], gap=opening)
    path.move(*when["rise"], position=release + up)
    return path.move(
        *_early(when["return"]), position=rest, pitch=rest_pitch, roll=0.0, detour=_sway(motion, rng)
    )


def _roll_across(hand: Hand, place: Floats, heading: float) -> float:
    """The roll at which fingers that point down close across a line on the table."""
    away = place - hand.base
    return float(np.arctan2(away[1], away[0]) - heading)


def _early(phase: Floats) -> tuple[float, float]:
    """A start that overlaps the phase before, so that the hand does not stop between them."""
    return float(phase[0] - 0.3 * (phase[1] - phase[0])), float(phase[1])


def _sway(motion: MotionSettings, rng: np.random.Generator) -> Detour:
    heading = rng.uniform(0, 2 * np.pi)
    return bow(draw(rng, motion.sway) * np.array([np.cos(heading), np.sin(heading), 1]))
