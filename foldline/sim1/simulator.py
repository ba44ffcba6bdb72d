"""Arms and an object together. Servos follow the actions, and the arms move it from where they are.

A simulator only gives orders and reads replies. A `Batch` takes the ticks, in this process or in another.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldline.sim1.arrays import Floats
from foldline.sim1.batch.batch import TICK, Course, Order, Result
from foldline.sim1.batch.batch import run_together as run_together
from foldline.sim1.batch.model import grip_tables, rig_tables
from foldline.sim1.batch.state import HALTED, MAX_PUSHED, NOTHING, PINCH
from foldline.sim1.devices import Method
from foldline.sim1.disturbance import Disturbance
from foldline.sim1.grasp import Grip, pinch
from foldline.sim1.motion.path import ease
from foldline.sim1.mpm.controls import Status, Surroundings
from foldline.sim1.mpm.loading import world_tables
from foldline.sim1.mpm.solver import Solver
from foldline.sim1.mpm.transfer import Tables, column
from foldline.sim1.objects.measures import far_apart
from foldline.sim1.rigs import Hand, Rig
from foldline.sim1.rollout import Rollout
from foldline.sim1.sensors import Sensors
from foldline.sim1.tabletop import Crumple, Tabletop
from foldline.sim1.touch import Touch, take

LONGEST_TICK = 1 / 30  # s for which a finger is taken to move in a straight line
LONGEST_SETTLING = 1.5  # s
_CRUMPLING_TICKS = 30  # Up, and as many down


@dataclass(frozen=True, kw_only=True, eq=False)
class Frames:
    """What some ticks left, in T rows."""

    facts: NDArray[np.void]
    """[T] of `FACTS`."""
    vertices: NDArray[np.float32]
    """[T, V, 3] m."""

    @classmethod
    def joined(cls, parts: Iterable["Frames"]) -> "Frames":
        """One after another."""
        facts, vertices = zip(*((part.facts, part.vertices) for part in parts), strict=True)
        return cls(facts=np.concatenate(facts), vertices=np.concatenate(vertices))


class Simulator:
    """One rig and one object, in one of a solver's worlds. All that it gives is true, and not as sensed.

    Without a solver it has only its courses, for whoever runs them.
    """

    _playback = False

    def __init__(
        self,
        rig: Rig,
        solver: Solver | None = None,
        world: int = 0,
        method: Method = "mpm",
        sensors: Sensors | None = None,
    ) -> None:
        self.rig, self._solver, self._world, self.method = rig, solver, world, method
        self.sensors = sensors or Sensors()
        """Its command delay and backlash act from the next reset."""

    def reset(self, tabletop: Tabletop, start: ArrayLike) -> None:
        """Lay out `tabletop`, with the joints at `start` [J], and let the object settle."""
        self._run(self.resetting(tabletop, start))

    def resetting(self, tabletop: Tabletop, start: ArrayLike) -> Course[None]:
        """`reset`, for `run_together`."""
        self._tabletop, self._target = tabletop, np.asarray(start, np.float64)
        self._delay, self._time = self.sensors.command_delay, -math.inf
        self._grips: list[Grip | None] = [None] * len(self.rig.arms)
        self.disturbance = tabletop.disturbance
        """The tabletop's, or the one that `disturb` began."""
        body, positions = tabletop.body, tabletop.positions()
        load = world_tables(body, positions, Surroundings(table=self.rig.table), method=self.method)
        self._tables = dict(rig_tables(self.rig, tabletop, self._target, self.sensors, self._playback))
        ticks = [self._ticks(self._target[None], LONGEST_TICK)]
        ticks[0]["placed"] = True
        if tabletop.crumple:
            ticks.append(self._crumple(positions, tabletop.crumple))
        yield from self._ticking(np.concatenate([*ticks, self._settling_ticks()]), load)
        self._time = 0.0

    @property
    def vertices(self) -> NDArray[np.float32]:
        """[V, 3] m."""
        return self._now.vertices[0]

    @property
    def state(self) -> NDArray[np.float64]:
        """[J] where the joints are."""
        return self._states(self._now)[0].astype(np.float64)

    @property
    def holding(self) -> list[bool]:
        """Whether each hand has any of the object."""
        return self._holding(self._now)[0].tolist()

    @property
    def pinching(self) -> bool:
        """Whether any of the object is between a hand's fingers, and not only under them."""
        return bool((self._now.facts["held"] == PINCH).any())

    @property
    def slipped(self) -> bool:
        """Whether the object has ever been pulled out of a hand."""
        return bool(self._now.facts["slipped"][0])

    @property
    def at_rest(self) -> bool:
        """Whether the object has stopped moving."""
        return bool(self._now.facts["at_rest"][0])

    @property
    def crossings(self) -> int:
        """The most that have been counted at once."""
        return int(self._now.facts["crossings"][0])

    @property
    def stopped(self) -> str:
        """Why the solver gave up, or empty."""
        status = Status(int(self._now.facts["status"][0]))
        return "" if status is Status.RUNNING else status.name.lower()

    @property
    def hands(self) -> tuple[Hand, ...]:
        """Each arm's gripper."""
        return self.rig.hands(self.state)

    @property
    def held(self) -> tuple[Floats, ...]:
        """For each hand, the rest coordinates of the points that it pinches."""
        kinds, nothing = self._now.facts["held"][0], self._tabletop.body.rest[:0]
        return tuple(
            g.held if g and kind == PINCH else nothing for g, kind in zip(self._grips, kinds, strict=False)
        )

    @property
    def clearance(self) -> float:
        """m from the object to the nearer hand's pinch."""
        return float(self._now.facts["clearance"][0])

    def disturb(self, disturbance: Disturbance) -> None:
        """Have it begin now."""
        self.disturbance = disturbance.model_copy(update={"time": self._time})

    def step(self, action: ArrayLike, duration: float) -> None:
        """Send the joint targets `action` [J], and run for `duration` s."""
        self._run(self.stepping(np.asarray(action)[None], duration))

    def stepping(self, actions: ArrayLike, duration: float) -> Course[Frames]:
        """`step` for each of `actions` [T, J], for `run_together`. It ends early if the world stops."""
        targets = np.asarray(actions, np.float64)
        if targets.shape[1:] != self._target.shape or not np.isfinite(targets).all():
            raise ValueError(f"an action is {len(self._target)} finite joint targets, not {targets[-1]}")
        count = math.ceil(duration / LONGEST_TICK - 1e-9)
        path = np.linspace(np.vstack([self._target, targets[:-1]]), targets, count + 1, axis=1)[:, 1:]
        ticks = self._ticks(path.reshape(-1, path.shape[2]), duration / count)
        ticks["recorded"][count - 1 :: count], self._target = True, targets[-1]
        return (yield from self._ticking(ticks))

    def settle(self) -> None:
        """Hold the last action until the object is at rest."""
        self._run(self.settling())

    def settling(self) -> Course[None]:
        """`settle`, for `run_together`."""
        yield from self._ticking(self._settling_ticks())

    def play(self, tabletop: Tabletop, start: ArrayLike, actions: Iterable[ArrayLike], fps: float) -> Rollout:
        """Run `actions` [T, J] from the start, and let the object settle."""
        self.reset(tabletop, start)
        return self._run(self.performing([np.array(list(actions))], fps))

    def performing(self, parts: Iterable[ArrayLike], fps: float) -> Course[Rollout]:
        """What `play` does after `reset`, for `run_together`.

        Each part, [T, J], is asked for when it is due.
        """
        frames, sent = [self._now], []
        for part in parts:
            sent.append(np.asarray(part, np.float32))  # What is exported is what was sent.
            if len(sent[-1]) and not self.stopped:
                frames.append((yield from self.stepping(sent[-1], 1 / fps)))
            if self.stopped:
                break
        if not sum(map(len, sent)):
            raise ValueError("there are no actions to perform")
        seen, action = Frames.joined(frames), np.concatenate(sent)
        state, grippers = self._states(seen), list(self.rig.grippers)
        if self.sensors.hand_guided:  # Such a gripper is closed only as far as what it holds allows.
            action[: len(state) - 1, grippers] = state[1:, grippers]
        yield from self.settling()
        rows = min(len(state), len(action))
        return Rollout(
            state=state[:rows].copy(),
            action=action[:rows],
            vertices=seen.vertices[:rows],
            holding=self._holding(seen)[:rows],
            settled=self.vertices,
            still_holding=self.pinching,
            slipped=self.slipped,
            crossings=self.crossings,
            stopped=self.stopped,
            dump=self._dump,
        )

    def _run(self, course: Course[Result]) -> Result:
        if self._solver is None:
            raise RuntimeError("this simulator was given no solver")
        return run_together(self._solver, {self._world: course})[self._world]

    def _states(self, frames: Frames) -> NDArray[np.float32]:
        return frames.facts["values"][:, : len(self.rig.joints)]

    def _holding(self, frames: Frames) -> NDArray[np.bool_]:
        return np.asarray(frames.facts["held"][:, : len(self.rig.arms)] != NOTHING)

    def _ticks(self, targets: Floats, duration: Floats | float) -> NDArray[np.void]:
        """A tick from now for each of `targets` [T, J], with whatever goes wrong in it."""
        ticks, durations = np.zeros(len(targets), TICK), np.broadcast_to(duration, len(targets))
        if (fault := self.disturbance) and self._time >= 0:
            starts = self._time + durations.cumsum() - durations
            targets = targets + fault.deflection(starts + durations)
            if fault.kind in ("missed_grasp", "slip"):
                ticks["failing"] = (np.abs(starts - fault.time) < durations / 2) << fault.arm
            ticks["push"] = fault.push(starts, durations)
            ticks["pushed"] = MAX_PUSHED * ticks["push"].any(axis=1)
            if ticks["pushed"].any():  # It is dragged by points that are spread over it.
                self._tables["pushed", 0] = column(far_apart(self._tabletop.body.rest, MAX_PUSHED))
        if self.sensors.hand_guided:
            targets = targets.clip(*self.rig.limits)
        ticks["duration"], ticks["placed"] = durations, self.sensors.hand_guided or self._playback
        ticks["targets"][:, : targets.shape[1]] = targets
        return ticks

    def _settling_ticks(self) -> NDArray[np.void]:
        on_the_way = math.ceil(self._delay / LONGEST_TICK)  # Ticks until the last action has arrived
        count = on_the_way + round(LONGEST_SETTLING / LONGEST_TICK)
        ticks = self._ticks(np.tile(self._target, (count, 1)), LONGEST_TICK)
        ticks["settling"][on_the_way:], ticks["last"][-1] = True, True
        return ticks

    def _crumple(self, positions: Floats, crumple: Crumple) -> NDArray[np.void]:
        tabletop = self._tabletop
        vertex = int(np.linalg.norm(tabletop.body.rest - crumple.place * tabletop.size, axis=1).argmin())
        stops = [positions[vertex], tabletop.point(0, 0, crumple.lift), tabletop.point(*crumple.drop)]
        shares = ease(np.linspace(0, 1, _CRUMPLING_TICKS + 1))[1:, None]
        path = np.vstack([stops[0], *(begin + shares * (end - begin) for begin, end in pairwise(stops))])
        ticks = self._ticks(np.tile(self._target, (len(path) - 1, 1)), LONGEST_TICK)
        ticks["push_from"], ticks["push"] = path[:-1], np.diff(path, axis=0) / LONGEST_TICK
        ticks["crumpling"], ticks["pushed"], self._tables["pushed", 0] = True, 1, column([vertex])
        return ticks

    def _ticking(self, ticks: NDArray[np.void], load: Tables | None = None) -> Course[Frames]:
        """Give the frames that `ticks` record. Whenever a hand would take hold, this chooses of what."""
        parts = []
        while True:
            reply = yield Order(ticks=ticks, load=load, tables=self._tables)
            self._time += float(ticks["duration"][: reply.done].sum(dtype=np.float64))
            self._now, self._dump = (
                Frames(facts=reply.facts[-1:], vertices=reply.vertices[-1:].copy()),
                reply.dump,
            )
            ticks, load, self._tables = ticks[reply.done :], None, {}
            parts.append(Frames(facts=reply.facts[:-1], vertices=reply.vertices[:-1]))
            if reply.facts["phase"][-1] != HALTED:
                return Frames.joined(parts)
            for arm, (hand, wanted) in enumerate(zip(self.hands, reply.facts["wanted"][-1], strict=False)):
                if wanted == PINCH:
                    grip = pinch(self._tabletop, self.vertices, hand, arm)
                else:
                    grip = take(self._tabletop, self.vertices, hand, Touch(kind="press")) if wanted else None
                if grip:
                    self._hold(arm, grip)

    def _hold(self, arm: int, grip: Grip | None) -> None:
        self._grips[arm] = grip
        self._tables |= grip_tables(self.rig, arm, grip)
