"""Arms and cloth together. Servos follow the actions, and the fingers move the cloth from where they are."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldline.sim1.grasp import Grip
from foldline.sim1.mpm.solver import ClothSolver, Finger
from foldline.sim1.mpm.state import Status
from foldline.sim1.rigs import Hand, Rig, Servos
from foldline.sim1.rollout import Rollout
from foldline.sim1.scene import Towel

LONGEST_TICK = 1 / 30  # s for which a finger is taken to move in a straight line
LONGEST_SETTLING = 1.5  # s
_AT_REST = 0.004  # m/s
_REST_TIME = 0.1  # s for which the cloth must be that slow, so that the top of a swing does not count
_WAKING_DISTANCE = 0.01  # m from a finger's surface to the cloth's bounding box
_CROSSING_INTERVAL = 0.1  # s. Contact holds a crossing once it has formed, so none is lost between counts.


class Simulator:
    """One rig and one cloth. It takes over the solver's first world."""

    def __init__(self, rig: Rig, solver: ClothSolver) -> None:
        self.rig, self._solver = rig, solver

    def reset(self, towel: Towel, start: ArrayLike) -> None:
        """Lay out `towel`, with the joints at `start` [J]."""
        mesh = towel.mesh()
        self._solver.load(0, mesh, towel.fabric, towel.positions(), table=self.rig.description.table)
        self._servos, self._target = Servos(self.rig, start), np.asarray(start, np.float64)
        self._hands = self.rig.hands(start)
        self._grips = [Grip(mesh, hand) for hand in self._hands]
        self._rested = self._uncounted = 0.0
        self.cloth, _ = self._solver.vertices(0)
        """[V, 3] m."""
        self.crossings = 0
        """The most that have been counted at once."""

    @property
    def state(self) -> NDArray[np.float64]:
        """[J] where the joints are."""
        return self._servos.state

    @property
    def holding(self) -> list[bool]:
        """Whether each hand has cloth."""
        return [grip.holding for grip in self._grips]

    @property
    def stopped(self) -> str:
        """Why the solver gave up, or empty."""
        status = self._solver.status(0)
        return "" if status is Status.RUNNING else status.name.lower()

    def step(self, action: ArrayLike, duration: float) -> None:
        """Send the joint targets `action` [J], and run for `duration` s."""
        target = np.asarray(action, np.float64)
        if target.shape != self._target.shape or not np.isfinite(target).all():
            raise ValueError(f"an action is {len(self._target)} finite joint targets, not {target}")
        ticks = math.ceil(duration / LONGEST_TICK - 1e-9)
        for set_point in np.linspace(self._target, target, ticks + 1)[1:]:
            self._servos.follow(set_point, duration / ticks)
            before, self._hands = self._hands, self.rig.hands(self._servos.state)
            if not self._asleep():
                self._move_cloth(before, self._hands, duration / ticks)
        self._target = target

    def settle(self) -> None:
        """Hold the last action until the cloth is at rest."""
        for _ in range(round(LONGEST_SETTLING / LONGEST_TICK)):
            self.step(self._target, LONGEST_TICK)
            if self._rested >= _REST_TIME:
                break
        self._count_crossings()

    def play(self, towel: Towel, start: ArrayLike, actions: ArrayLike, fps: float) -> Rollout:
        """Run `actions` [T, J] from the start, and let the cloth settle."""
        actions = np.asarray(actions, np.float32)  # What is exported is what was sent.
        self.reset(towel, start)
        frames = []
        for action in actions:
            frames.append((self.state, self.cloth, self.holding))
            if self.stopped:
                break
            self.step(action, 1 / fps)
        self.settle()
        state, cloth, holding = zip(*frames, strict=True)
        return Rollout(
            state=np.array(state, np.float32),
            action=actions[: len(frames)],
            cloth=np.array(cloth),
            holding=np.array(holding),
            settled=self.cloth,
            still_holding=any(self.holding),
            crossings=self.crossings,
            stopped=self.stopped,
        )

    def _asleep(self) -> bool:
        """Cloth that is at rest and out of the fingers' reach is not simulated."""
        if self._rested < _REST_TIME:
            return False
        low, high = self.cloth.min(axis=0), self.cloth.max(axis=0)
        for hand in self._hands:
            ends = hand.fingers.reshape(-1, 3)
            if (
                np.maximum(low - ends.max(axis=0), ends.min(axis=0) - high).max()
                < hand.radius + _WAKING_DISTANCE
            ):
                return False
        for grip, hand in zip(self._grips, self._hands, strict=True):
            grip.update(hand, self.cloth)  # It must know of fingers that close on nothing.
        return True

    def _move_cloth(self, before: tuple[Hand, ...], after: tuple[Hand, ...], duration: float) -> None:
        pins, fingers = [], []
        for arm, (grip, start, end) in enumerate(zip(self._grips, before, after, strict=True)):
            was_holding = grip.holding
            grip.update(start, self.cloth)
            if grip.holding and not was_holding:
                self._solver.let_through(0, grip.pinched_faces(), [2 * arm, 2 * arm + 1])
            pins += grip.carry(start, end, duration)
            fingers += [
                Finger(
                    ends=ends, velocities=(later - ends) / duration, radius=start.radius, holding=grip.holding
                )
                for ends, later in zip(start.fingers, end.fingers, strict=True)
            ]
        self._solver.set_pins(0, pins)
        self._solver.set_fingers(0, fingers)
        self._solver.advance(duration)
        self.cloth, velocities = self._solver.vertices(0)
        at_rest = np.linalg.norm(velocities, axis=1).max() < _AT_REST
        self._rested = self._rested + duration if at_rest else 0.0
        self._uncounted += duration
        if self._uncounted >= _CROSSING_INTERVAL - 1e-9:
            self._count_crossings()

    def _count_crossings(self) -> None:
        self.crossings, self._uncounted = max(self.crossings, self._solver.crossings(0)), 0.0
