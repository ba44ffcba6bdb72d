"""What a policy is shown: the rig's readings, under the keys and in the units of the exported dataset."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from foldline.datasets.cameras import feature_key
from foldline.datasets.episode import ENVIRONMENT, STATE
from foldline.evaluation.observations import KEYPOINTS, SEEN, Observation
from foldline.jobs.attempts.render import shots
from foldline.jobs.job import Job
from foldline.jobs.runs.plan import Plan
from foldline.sim1.clutter_layout import Instant
from foldline.sim1.rigs import Rig
from foldline.sim1.sensors import CameraSensor, Encoders
from foldline.sim1.sensors.keypoints import COUNT, Tracker
from foldline.sim1.simulator import Simulator
from foldline.sim1.video import stills

_FARTHEST = 5.0  # m
_BEYOND_LIMITS = 0.5  # rad, or of a gripper's travel. Limits are soft, and encoders may be offset.


def observation_space(job: Job, rig: Rig) -> spaces.Space[Any]:
    """What `Observer.observe` gives."""
    limits = rig.limits + np.array([[-_BEYOND_LIMITS], [_BEYOND_LIMITS]])
    found: dict[str, spaces.Space[Any]] = {
        STATE: spaces.Box(*job.joint_map(rig).state.bounds(limits)),
        KEYPOINTS: spaces.Box(-_FARTHEST, _FARTHEST, (COUNT, 3)),
        SEEN: spaces.MultiBinary(COUNT),
    }
    if not job.schema.cameras:  # An export with none repeats the state under this key, for ACT's sake.
        found[ENVIRONMENT] = found[STATE]
    for key, camera in job.schema.cameras.items():
        found[key] = spaces.Box(0, 255, (camera.height, camera.width, 3), np.uint8)
    return spaces.Dict(found)


class Observer:
    """One episode's encoders, tracker and cameras. Each call of `observe` is the next frame."""

    def __init__(self, job: Job, plan: Plan, simulator: Simulator) -> None:
        rig, fps, faults = simulator.rig, job.schema.fps, plan.sensors
        self._simulator, self._columns = simulator, job.joint_map(rig).state
        self._encoders, self._tracker = Encoders(faults), Tracker(rig, plan.tabletop, faults.keypoints, fps)
        self._points = np.zeros((COUNT, 3), np.float32)
        self._readings: list[NDArray[np.float32]] = []
        self._fps = fps
        self._cameras = {feature_key(name): CameraSensor(own, fps) for name, own in faults.cameras.items()}
        # What the arms will do is not known, so clutter keeps clear only of where everything starts.
        start, views = [(simulator.state, simulator.vertices)], shots(job, rig, plan.camera_group)
        self._film = stills(rig, plan.tabletop, plan.look, _now(simulator), views, start) if views else None

    def observe(self) -> Observation:
        """A keypoint that is unseen is given where it was last seen."""
        state = self._simulator.state
        points = self._tracker(state, self._simulator.vertices)
        seen = np.asarray(np.isfinite(points).all(axis=1))
        self._points = np.where(seen[:, None], points.clip(-_FARTHEST, _FARTHEST), self._points)
        self._readings = [*self._readings[-1:], self._encoders.read(state)]
        observation: Observation = {
            STATE: self._columns.latest(np.array(self._readings), self._fps),
            KEYPOINTS: self._points.copy(),
            SEEN: seen.astype(np.int8),
        }
        if not self._film:
            return observation | {ENVIRONMENT: observation[STATE].copy()}
        for key, frame in next(self._film).items():
            observation[key] = (self._cameras[key](frame) if key in self._cameras else frame).rgb.copy()
        return observation


def _now(simulator: Simulator) -> Iterator[Instant]:
    while True:
        yield simulator.state, simulator.vertices
