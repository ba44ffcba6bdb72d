"""Deciding when a policy's episode is over. A script says when it has finished, and a policy does not."""

import numpy as np
from numpy.typing import NDArray

from foldline.sim1.filters import collision
from foldline.sim1.rollout import Rollout
from foldline.sim1.simulator import Simulator
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.tasks import Task

CLEAR = 0.03  # m from each hand to the object, so that withdrawing can no longer spoil it
_WAIT = 1.0  # s after which an object that still quivers is judged as it lies
_FOR_GOOD = {"unstable", "off_table", "crossed", "overstretched", "hit_arm", "hit_table", "hit_prop"}


class Referee:
    """It holds one episode to the task's own judge, and to the collision test that generated data passes."""

    def __init__(self, task: Task, tabletop: Tabletop, simulator: Simulator, fps: float) -> None:
        self._task, self._tabletop, self._simulator, self._fps = task, tabletop, simulator, fps
        self._frames = [self._frame(simulator.state)]
        self._unjudged, self._alone = False, 0
        self.over = False
        self.reason: str | None = "untouched"
        """Why it was no success when it was last judged, or None."""

    def watch(self, action: NDArray[np.floating], last: bool) -> None:
        """Note a step. The object is judged whenever it has been left alone, and at the `last` step."""
        simulator = self._simulator
        self._frames.append(self._frame(action))
        touched = any(simulator.holding) or self._within_reach()
        self._unjudged, self._alone = self._unjudged or touched, 0 if touched else self._alone + 1
        left = self._unjudged and not touched and (simulator.at_rest or self._alone >= _WAIT * self._fps)
        if last:
            simulator.settle()
        if last or simulator.stopped or simulator.crossings or left:
            self._unjudged, rollout = False, self.rollout()
            struck = collision(simulator.rig, rollout.state, self._fps, self._tabletop.props)
            self.reason = struck or self._task.judge(self._tabletop, rollout)
            self.over = self.reason is None or self.reason in _FOR_GOOD

    def rollout(self) -> Rollout:
        """The episode so far. Its last row repeats the last action."""
        simulator = self._simulator
        state, before, vertices, holding = map(np.array, zip(*self._frames, strict=True))
        return Rollout(
            state=state.astype(np.float32),
            action=np.concatenate([before[1:], before[-1:]]).astype(np.float32),
            vertices=vertices,
            holding=holding,
            settled=simulator.vertices,
            still_holding=any(simulator.holding),
            crossings=simulator.crossings,
            stopped=simulator.stopped,
        )

    def _frame(self, action: NDArray[np.floating]) -> tuple[object, ...]:
        return self._simulator.state, action, self._simulator.vertices, self._simulator.holding

    def _within_reach(self) -> bool:
        pinches = np.array([hand.pinch_in_world[:3, 3] for hand in self._simulator.hands])
        return bool(np.linalg.norm(self._simulator.vertices - pinches[:, None], axis=2).min() < CLEAR)
