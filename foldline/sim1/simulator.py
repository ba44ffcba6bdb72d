"""Arms and an object together. Servos follow the actions, and the arms move it from where they are."""

import math
from collections.abc import Generator, Iterable, Mapping, Sequence
from itertools import count, pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldline.sim1.devices import Method
from foldline.sim1.disturbance import Disturbance
from foldline.sim1.grasp import Grip
from foldline.sim1.motion.path import ease
from foldline.sim1.mpm.controls import MAX_COLLIDERS, Colliders, Pins, Status, Surroundings
from foldline.sim1.mpm.solver import Solver
from foldline.sim1.rigs import Hand, Rig, Servos
from foldline.sim1.rigs.rig import TABLE_ALLOWANCE
from foldline.sim1.rigs.solids import Solids
from foldline.sim1.rollout import Rollout
from foldline.sim1.sensors import Sensors, Transmission
from foldline.sim1.tabletop import Crumple, Tabletop
from foldline.sim1.touch import PressingGrip

LONGEST_TICK = 1 / 30  # s for which a finger is taken to move in a straight line
LONGEST_SETTLING = 1.5  # s
_AT_REST = 0.004  # m/s
_REST_TIME = 0.1  # s for which the object must be that slow, so that the top of a swing does not count
_NEAR = 0.015  # m from a link to the object's bounding box, beyond what either may move in a tick
_PRESS = 0.002  # m into the table. A path that only grazes it may stray by less.
_CRUMPLING_TICKS = 30  # Up, and as many down
_CROSSING_INTERVAL = 0.1  # s. Contact holds a crossing once it has formed, so none is lost between counts.

Result = TypeVar("Result")
Course = Generator[float, None, Result]
"""One world's work. It yields the seconds by which the solver must advance that world before it goes on."""


def run_together(solver: Solver, courses: Mapping[int, Course[Result]]) -> dict[int, Result]:
    """Run each world's course to its end, advancing them all in the same launches."""
    results: dict[int, Result] = {}
    while True:
        durations = np.zeros(solver.worlds)
        for world in courses.keys() - results.keys():
            try:
                durations[world] = next(courses[world])
            except StopIteration as end:
                results[world] = end.value
        if len(results) == len(courses):
            return results
        solver.advance(durations)


class Simulator:
    """One rig and one object, in one of a solver's worlds. All that it gives is true, and not as sensed."""

    def __init__(
        self, rig: Rig, solver: Solver, world: int = 0, method: Method = "mpm", sensors: Sensors | None = None
    ) -> None:
        self.rig, self._solver, self._world, self.method = rig, solver, world, method
        self._solids = Solids(rig)
        self.sensors = sensors or Sensors()
        """Its command delay and backlash act from the next reset."""

    def reset(self, tabletop: Tabletop, start: ArrayLike) -> None:
        """Lay out `tabletop`, with the joints at `start` [J], and let the object settle."""
        self._run(self.resetting(tabletop, start))

    def resetting(self, tabletop: Tabletop, start: ArrayLike) -> Course[None]:
        """`reset`, for `run_together`."""
        body, positions = tabletop.body, tabletop.positions()
        around = Surroundings(table=self.rig.table)
        self._solver.load(self._world, body, positions, around, method=self.method)
        self._delay, self._target = self.sensors.command_delay, np.asarray(start, np.float64)
        imperfect = self._delay or self.sensors.backlash
        self._servos = Servos(self.rig, start, Transmission(self.sensors, start) if imperfect else None)
        self._hands, self._placed = self.rig.hands(start), self.rig.geom_poses(start)
        self._grips = self._new_grips(tabletop)
        self._props = [prop.collider(body.material.table_friction) for prop in tabletop.props]
        self._friction, self._pinched = body.material.finger_friction, np.zeros(body.vertices, int)
        self._rested = self._uncounted = self._speed = 0.0
        self._rest, self._time = body.rest, -math.inf
        self.disturbance = tabletop.disturbance
        """The tabletop's, or the one that `disturb` began."""
        self.vertices = positions.astype(np.float32)
        """[V, 3] m."""
        self.crossings = 0
        """The most that have been counted at once."""
        self.stopped = ""
        """Why the solver gave up, or empty."""
        if tabletop.crumple:
            yield from self._crumpling(tabletop, tabletop.crumple)
        yield from self._settling()
        self._time = 0.0

    @property
    def state(self) -> NDArray[np.float64]:
        """[J] where the joints are."""
        return self._servos.state

    @property
    def holding(self) -> list[bool]:
        """Whether each hand has any of the object."""
        return [grip.holding for grip in self._grips]

    @property
    def at_rest(self) -> bool:
        """Whether the object has stopped moving."""
        return self._rested >= _REST_TIME

    @property
    def hands(self) -> tuple[Hand, ...]:
        """Each arm's gripper."""
        return self._hands

    @property
    def held(self) -> tuple[NDArray[np.float64], ...]:
        """For each hand, the rest coordinates of the points that it holds."""
        return tuple(grip.held for grip in self._grips)

    def disturb(self, disturbance: Disturbance) -> None:
        """Have it begin now."""
        self.disturbance = disturbance.model_copy(update={"time": self._time})

    def step(self, action: ArrayLike, duration: float) -> None:
        """Send the joint targets `action` [J], and run for `duration` s."""
        self._run(self._stepping(action, duration))

    def settle(self) -> None:
        """Hold the last action until the object is at rest."""
        self._run(self._settling())

    def play(self, tabletop: Tabletop, start: ArrayLike, actions: Iterable[ArrayLike], fps: float) -> Rollout:
        """Run `actions` [T, J] from the start, and let the object settle."""
        self.reset(tabletop, start)
        return self._run(self.performing(actions, fps))

    def performing(self, actions: Iterable[ArrayLike], fps: float) -> Course[Rollout]:
        """What `play` does after `reset`, for `run_together`. Each action is asked for when it is due."""
        frames = []
        for given in actions:
            action = np.asarray(given, np.float32)  # What is exported is what was sent.
            frames.append((self.state, action, self.vertices, self.holding))
            if self.stopped:
                break
            yield from self._stepping(action, 1 / fps)
            if self.sensors.hand_guided:  # Such a gripper is closed only as far as what it holds allows.
                action = action.copy()
                action[list(self.rig.grippers)] = self.state[list(self.rig.grippers)]
                frames[-1] = (frames[-1][0], action, *frames[-1][2:])
        if not frames:
            raise ValueError("there are no actions to perform")
        yield from self._settling()
        state, sent, vertices, holding = zip(*frames, strict=True)
        return Rollout(
            state=np.array(state, np.float32),
            action=np.array(sent),
            vertices=np.array(vertices),
            holding=np.array(holding),
            settled=self.vertices,
            still_holding=any(grip.pinching for grip in self._grips),
            slipped=any(grip.slipped for grip in self._grips),
            crossings=self.crossings,
            stopped=self.stopped,
            dump=self._solver.dump(self._world) if self.stopped else {},
        )

    def _run(self, course: Course[Result]) -> Result:
        return run_together(self._solver, {self._world: course})[self._world]

    def _stepping(self, action: ArrayLike, duration: float) -> Course[None]:
        target = np.asarray(action, np.float64)
        if target.shape != self._target.shape or not np.isfinite(target).all():
            raise ValueError(f"an action is {len(self._target)} finite joint targets, not {target}")
        ticks = math.ceil(duration / LONGEST_TICK - 1e-9)
        for tick in range(1, ticks + 1):
            sent = self._target + (target - self._target) * (tick / ticks)
            if fault := self.disturbance:
                sent = sent + fault.deflection(self._time + duration / ticks)
                if (
                    fault.kind in ("missed_grasp", "slip")
                    and abs(self._time - fault.time) < duration / ticks / 2
                ):
                    self._grips[fault.arm].fail()
            for grip, hand, joint in zip(self._grips, self._hands, self.rig.grippers, strict=True):
                grip.update(hand, self.vertices)
                if grip.least_gap:
                    sent[joint] = max(sent[joint], self.rig.opening_for(grip.least_gap))
            if self.sensors.hand_guided:
                self._servos.place(sent)
            else:
                self._servos.follow(sent, duration / ticks)
            yield from self._ticking(self._servos.state, duration / ticks)
            self._time += duration / ticks
        self._target = target

    def _crumpling(self, tabletop: Tabletop, crumple: Crumple) -> Course[None]:
        vertex = int(np.linalg.norm(tabletop.body.rest - crumple.place * tabletop.size, axis=1).argmin())
        stops = [self.vertices[vertex], tabletop.point(0, 0, crumple.lift), tabletop.point(*crumple.drop)]
        shares = ease(np.linspace(0, 1, _CRUMPLING_TICKS + 1))[:, None]
        for begin, end in pairwise(stops):
            for now, later in pairwise(begin + shares * (end - begin)):
                self._solver.set_pins(
                    self._world, Pins.on_vertices([vertex], now, (later - now) / LONGEST_TICK)
                )
                yield LONGEST_TICK
                self._observe(LONGEST_TICK)

    def _settling(self) -> Course[None]:
        on_the_way = math.ceil(self._delay / LONGEST_TICK)  # Ticks until the last action has arrived
        for tick in range(on_the_way + round(LONGEST_SETTLING / LONGEST_TICK)):
            yield from self._stepping(self._target, LONGEST_TICK)
            if (tick >= on_the_way and self.at_rest) or self.stopped:
                break
        self._count_crossings()

    def _ticking(self, state: NDArray[np.float64], duration: float) -> Course[None]:
        before, placed = self._hands, self._placed
        self._hands, self._placed = self.rig.hands(state), self.rig.geom_poses(state)
        links = self._links(placed, duration)
        for arm, was in enumerate(before):
            links.centre[links.hand == 1 << arm, 2] += self._rise(arm, was, duration)
        speeds = np.linalg.norm(links.v, axis=1)
        room = links.distances(self.vertices.min(axis=0), self.vertices.max(axis=0))
        room -= duration * (speeds + self._speed)
        # An object that is at rest and that nothing is about to touch is not simulated.
        # Never in part: a frozen part would hold on where the table's friction lets the real one slide.
        fault = self.disturbance
        push = fault.pins(self.vertices, self._rest, self._time, duration) if fault else None
        near = push is not None or self._within_reach(room[links.hand + (speeds > _AT_REST) > 0])
        if (self.at_rest and not near) or self.stopped:
            return
        nearest = np.sort(np.argsort(room)[: min((room < _NEAR).sum(), MAX_COLLIDERS - len(self._props))])
        self._solver.set_colliders(self._world, Colliders.joined([links[nearest], *self._props]))
        self._carry(before, duration, push)
        yield duration
        self._observe(duration)
        for grip, hand, slip in zip(self._grips, self._hands, self._solver.slips(self._world), strict=False):
            if slip.any():
                grip.slide(slip.astype(float), hand)

    def _rise(self, arm: int, was: Hand, duration: float) -> float:
        """m to add to the height of fingers at the table. They leave room for cloth, unless they press it.

        They do if they are sent into the table, but not while they close: the grip makes that tuck.
        """
        hand = self._hands[arm]
        height = float(hand.fingers[..., 2].min()) - hand.radius
        if height > 1.1 * TABLE_ALLOWANCE:
            return 0.0
        sent = self.rig.hands(self._target, rigid=True)[arm].fingers[..., 2].min() - hand.radius
        presses = sent < -_PRESS and abs(hand.gap - was.gap) < _AT_REST * duration
        return -height if presses else max(TABLE_ALLOWANCE - height, 0.0)

    def _new_grips(self, tabletop: Tabletop) -> Sequence[Grip]:
        return [
            (PressingGrip if tabletop.pressed else Grip)(tabletop, *each)
            for each in zip(self._hands, count())
        ]

    def _links(self, before: NDArray[np.float64], duration: float) -> Colliders:
        return self._solids.moving(before, self._placed, duration, self._friction)

    def _within_reach(self, room: NDArray[np.float64]) -> bool:
        """`room` is the m from the object to each finger, and to each link that moves."""
        return bool((room < _NEAR).any())

    def _carry(self, before: tuple[Hand, ...], duration: float, push: Pins | None) -> None:
        hands = zip(self._grips, before, self._hands, strict=True)
        pins = [grip.carry(start, end, duration) for grip, start, end in hands if grip.holding]
        pins += [] if push is None else [push]
        self._solver.set_pins(self._world, Pins.joined(pins) if pins else None)
        pinched = np.sum([grip.pinched << arm for arm, grip in enumerate(self._grips)], axis=0)
        if (pinched != self._pinched).any():
            self._solver.let_through(self._world, pinched)
            self._pinched = pinched

    def _observe(self, duration: float) -> None:
        self.vertices, velocities = self._solver.vertices(self._world)
        if (status := self._solver.status(self._world)) is not Status.RUNNING:
            self.stopped = status.name.lower()
            return
        self._speed = float(np.linalg.norm(velocities, axis=1).max())
        self._rested = self._rested + duration if self._speed < _AT_REST else 0.0
        self._uncounted += duration
        if self._uncounted >= _CROSSING_INTERVAL - 1e-9:
            self._count_crossings()

    def _count_crossings(self) -> None:
        self.crossings, self._uncounted = max(self.crossings, self._solver.crossings(self._world)), 0.0
