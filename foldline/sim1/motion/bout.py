"""The moves that scripts are made of: pinch, carry, let go and go home."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from foldline.settings import draw
from foldline.sim1.arrays import Floats
from foldline.sim1.motion.path import Detour, Path, bow
from foldline.sim1.motion.poses import GAP, HEIGHT, PITCH, POSITION, ROLL, YAW, roll_across
from foldline.sim1.motion.situation import Situation

# Per cent of `motion.duration`.
_PHASES = {"reach": 19, "descend": 9, "close": 6.5, "carry": 33, "open": 6.5, "rise": 7.5, "return": 11.5}
_PAUSE = 0.15  # s for the servos to catch up before the fingers move, and after
_LEAST_OPENING = 0.015  # m
_OVERLAP = 0.3  # Of a move, by which it starts early so that the hand does not stop

LEANING_DEG = 42
"""A pitch at which wrists keep clear of each other while the fingertips come close."""

Places = Sequence[ArrayLike | None]
"""[3] m for each hand, the left first. None leaves a hand out."""


class Bout:
    """The hands' moves, in step but for one running a little late. Each method adds to the end."""

    def __init__(self, now: Situation, *, narrow: bool = False) -> None:
        """`narrow` fingers open half as far. Closing on several layers then drags them less."""
        self._now, self._clock = now, 0.0
        self._paths = [Path(pose) for pose in now.poses]
        self._delays = now.rng.permutation([0.0, draw(now.rng, now.motion.arm_delay)][: len(now.poses)])
        self._hover = draw(now.rng, now.motion.hover)
        self._opening = max(draw(now.rng, now.motion.opening) / (1 + narrow), _LEAST_OPENING)

    def pinch(self, places: Places, *, across: Sequence[float] | None = None, steeper_deg: float = 0) -> Self:
        """Reach, come down with open fingers, and close. `across` are a rope's headings there, in rad."""
        now, reach, descend = self._now, self._next("reach"), self._next("descend", early=True)
        close = self._next("close", pause=_PAUSE)
        for arm, path, place in self._each(places):
            hand, late = now.hands[arm], self._delays[arm]
            # Fingers close around a rope, and just touch cloth. Any lower, and they would tear at it.
            place[HEIGHT] = max(place[HEIGHT] + hand.radius * (not across), hand.radius + 0.001)
            pitch = np.radians(min(draw(now.rng, now.motion.pitch_deg) + steeper_deg, 90))
            roll = 0.0
            if across:
                roll = roll_across(np.append(place, (pitch, 0)), hand.base, across[arm], hand.easy_roll)
            above = place + np.array([0, 0, self._hover])
            turn = {"pitch": pitch, "yaw": 0.0, "roll": roll}
            path.move(*reach + late, position=above, **turn, gap=self._opening, detour=self._sway())
            path.move(*descend + late, position=place).move(*close + late, gap=0.0)
        return self

    def carry(
        self,
        places: Places,
        detours: Sequence[Detour | None] | None = None,
        *,
        across: Sequence[float] | None = None,
        share: float = 1.0,
        pitch_deg: float | None = None,
    ) -> Self:
        """Go to `places`, in `share` of the usual time."""
        when = self._next("carry", share, pause=_PAUSE * min(share, 1))
        for arm, path, place in self._each(places):
            pitch = path.end[PITCH] if pitch_deg is None else np.radians(pitch_deg)
            roll, hand = path.end[ROLL], self._now.hands[arm]
            if across:
                roll = roll_across(np.append(place, (pitch, 0)), hand.base, across[arm], roll)
                roll = np.clip(roll, hand.easy_roll - 0.6 * np.pi, hand.easy_roll + 0.6 * np.pi)
            detour = detours[arm] if detours else None
            path.move(*when + self._delays[arm], position=place, pitch=pitch, roll=roll, detour=detour)
        return self

    def let_go(self) -> Self:
        """Open whichever hands are closed away from home, and rise."""
        opening, rise = self._next("open", pause=_PAUSE), self._next("rise")
        for path, home, late in zip(self._paths, self._now.home, self._delays, strict=True):
            if path.end[GAP] < 1e-6 and not np.allclose(path.end, home):
                path.move(*opening + late, gap=self._opening)
                path.move(*rise + late, position=path.end[POSITION] + (0, 0, self._hover))
        return self

    def go_home(self) -> Self:
        """Return to where the episode began."""
        when = self._next("return", early=self._clock > 0)
        for path, home, late in zip(self._paths, self._now.home, self._delays, strict=True):
            turn = {"pitch": home[PITCH], "yaw": home[YAW], "roll": home[ROLL]}
            path.move(*when + late, position=home[POSITION], **turn, detour=self._sway())
        return self

    def poses(self) -> Floats:
        """What a script yields. An action is the target for the end of its frame."""
        time = np.arange(1, np.ceil((self._clock + self._delays.max()) * self._now.fps) + 1) / self._now.fps
        return np.stack([path.sample(time) for path in self._paths], axis=1)

    def _next(self, phase: str, share: float = 1.0, *, pause: float = 0.0, early: bool = False) -> Floats:
        length = share * _PHASES[phase] / 100 * self._now.duration * self._now.rng.uniform(0.85, 1.15)
        self._clock += pause + length
        return np.array([self._clock - length * (1 + _OVERLAP * early), self._clock])

    def _each(self, places: Places) -> list[tuple[int, Path, Floats]]:
        if len(places) != len(self._paths):
            raise ValueError(
                f"give a place or None for each hand: the rig has {len(self._paths)}, not {len(places)}"
            )
        return [
            (arm, self._paths[arm], np.array(at, float)) for arm, at in enumerate(places) if at is not None
        ]

    def _sway(self) -> Detour:
        heading = self._now.rng.uniform(0, 2 * np.pi)
        return bow(
            draw(self._now.rng, self._now.motion.sway) * np.array([np.cos(heading), np.sin(heading), 1])
        )
