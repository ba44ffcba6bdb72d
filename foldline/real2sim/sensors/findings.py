"""From what each episode shows to a range for each key of `[sensors]`, or the reason that there is none."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from foldline.datasets import Episode, Lag
from foldline.errors import BadInput
from foldline.real2sim.joints.units import find_step
from foldline.real2sim.sensors.arms import find_drive, find_scatter, most_noise, noise_beyond
from foldline.real2sim.sensors.keypoints import (
    behind_the_arms,
    find_latency,
    find_lost,
    find_noise,
    latency_evidence,
)
from foldline.real2sim.sensors.video import (
    FEWEST_EPISODES,
    find_dropped,
    find_gains,
    find_latencies,
    movers,
    watch,
)
from foldline.sim1.rigs import Rig
from foldline.sim1.sensors.faults import per_degree
from foldline.sim1.sensors.keypoints import POINTS
from foldline.sim1.sensors.settings import LONGEST_DELAY


@dataclass(frozen=True, kw_only=True)
class Finding:
    """What a recording says about one key."""

    key: str
    camera: str | None = None
    bounds: tuple[float, float] | None
    """The 10th and 90th percentiles of what was measured, or None if the recording does not reveal it."""
    remark: str
    """A sentence on how it was measured, or a clause on why it was not."""

    @property
    def path(self) -> tuple[str, ...]:
        """Its sections and its name in a recipe."""
        return "sensors", *(() if self.camera is None else ("cameras", self.camera)), *self.key.split(".")


def _finding(
    key: str,
    values: ArrayLike,
    limits: tuple[float, float],
    how: str,
    why_not: str,
    camera: str | None = None,
) -> Finding:
    """`values` has a row for each episode. Half of them must show something."""
    rows = np.asarray(values, np.float64)
    shown = np.isfinite(rows).reshape(len(rows), -1).any(axis=1).sum() if rows.size else 0
    if not shown or 2 * shown < len(rows):
        return Finding(key=key, camera=camera, bounds=None, remark=why_not)
    low, middle, high = np.quantile(rows[np.isfinite(rows)], (0.1, 0.5, 0.9))
    middle = round(float(middle), 4) + 0.0
    remark = f"Estimated from {shown} of {len(rows)} episodes, with a median of {middle:.3g}: {how}."
    if not limits[0] <= middle <= limits[1]:
        remark += f" That is outside what can be simulated, {limits[0]:g} to {limits[1]:g}."
    low, high = (round(float(f"{end:.4g}"), 5) + 0.0 for end in np.clip((low, high), *limits))
    return Finding(key=key, camera=camera, bounds=(low, high), remark=remark)


def drive_findings(rig: Rig, episodes: Sequence[Episode], lag: Lag | None) -> list[Finding]:
    """Command delay and backlash, from episodes in the rig's joints whose `estimate_lag` gave `lag`."""
    why_not = "the state does not follow the actions as the rig's servos would"
    if lag and lag.copied:
        why_not = "the actions are copies of the states"
    drives = [find_drive(rig, episode) for episode in episodes] if lag and not lag.copied else []
    delays = np.array([drive.delay for drive in drives])
    how = "how much later the arms follow their actions than the rig's servos do"
    delay = _finding("command_delay", delays, (0, LONGEST_DELAY), how, why_not)
    how = "how far the joints stop short of their commands, which includes friction"
    why_not = "no joint moves far both ways" if delay.bounds else why_not
    return [delay, _finding("backlash_deg", [drive.backlash_deg for drive in drives], (0, 5), how, why_not)]


def encoder_findings(rig: Rig, episodes: Sequence[Episode]) -> list[Finding]:
    """Encoder step and noise, from episodes in the rig's joints. A gripper's units are too uncertain."""
    degree = per_degree(rig)[rig.arm_joints[0]]
    steps, noises = [], []
    for episode in episodes:
        columns = [column for column in episode.state.T[rig.arm_joints] if np.ptp(column) > 0]
        step = _median([find_step(column) for column in columns]) / degree
        scatter = _median([find_scatter(column) for column in columns]) / degree
        scatter = min(scatter, most_noise(np.transpose(columns)) / degree) if columns else scatter
        steps.append(step)
        noises.append(noise_beyond(scatter, np.nan_to_num(step)) if np.isfinite(scatter) else np.nan)
    grid, still = "the spacing of the recorded values", "the scatter while a joint is still"
    return [
        _finding("encoder_step_deg", steps, (0, 5), grid, "the recorded values lie on no grid"),
        _finding("encoder_noise_deg", noises, (0, 5), still, "the episodes are too short or too still"),
    ]


def tracker_findings(rig: Rig, episodes: Sequence[Episode]) -> list[Finding]:
    """What keypoints reveal of their tracker, from episodes in the rig's joints. Empty without any."""
    noises, losses, evidence = [], [], []
    for episode in episodes:
        points = np.asarray(episode.side.get(POINTS, ()))
        if points.ndim == 3 and points.shape[::2] == (len(episode), 3) and points.size:
            noises.append(find_noise(points))
            behind = behind_the_arms(rig, episode.state, points)
            losses.append(find_lost(points, behind))
            row_time = _row_time(episode)
            evidence.append(
                latency_evidence(rig, episode.state, points, behind, noises[-1], losses[-1], row_time)
            )
    if not noises:
        return []
    latencies = [find_latency(evidence, row_time)] * len(evidence)
    few, trail = "too few points are seen", "how late points vanish behind the arms"
    return [
        _finding("keypoints.noise", noises, (0, 0.05), "the scatter from frame to frame", few),
        _finding("keypoints.lost", losses, (0, 0.9), "the readings that are missing in plain sight", few),
        _finding("keypoints.latency", latencies, (0, 1), trail, "no arm is seen to hide a point"),
    ]


def _median(values: Sequence[float]) -> float:
    known = [value for value in values if np.isfinite(value)]
    return float(np.median(known)) if known else np.nan


def camera_findings(rig: Rig, name: str, key: str, mount: str, episodes: Sequence[Episode]) -> list[Finding]:
    """What the video under feature `key` reveals of camera `name`, from episodes in the rig's joints."""
    watched, missing = [], "there is no video that shows anything"
    for episode in episodes:
        try:
            if key in episode.videos and not (footage := watch(episode.videos[key])).blank:
                watched.append((episode, footage))
        except BadInput as error:  # The other episodes may be enough.
            missing = f"its video cannot be read ({str(error).rstrip('.')})"
    footages = [footage for _, footage in watched]

    def finding(key: str, values: ArrayLike, limits: tuple[float, float], how: str, why_not: str) -> Finding:
        return _finding(key, values, limits, how, why_not if watched else missing, name)

    arm = None if mount in rig.description.views else rig.arms.index(mount.removesuffix("_wrist"))
    moving = [movers(rig, episode.state, arm) for episode, _ in watched]
    latencies = find_latencies(footages, moving, [_row_time(episode) for episode, _ in watched])
    whose = "the arm" if len(rig.arms) == 1 else "both arms" if arm is None else f"the {rig.arms[arm]} arm"
    gains = find_gains(footages)
    spread = "how episodes differ from the usual one, changes in the room's light included"
    few = f"it takes {FEWEST_EPISODES} episodes of video that is not all black or white"
    return [
        finding(
            "latency",
            latencies,
            (0, 1),
            f"how long the picture's motion trails that of {whose}",
            "the picture does not move clearly with the joints",
        ),
        finding(
            "dropped",
            [find_dropped(footage) for footage in footages],
            (0, 0.9),
            "the frames that repeat the one before while the picture is moving",
            "the picture moves too little",
        ),
        finding("exposure", gains[:, 0], (-4, 4), spread, few),
        finding("white_balance", gains[:, 1], (-2, 2), spread, few),
        finding("tint", gains[:, 2], (-2, 2), spread, few),
        finding(
            "noise",
            [footage.noise for footage in footages],
            (0, 50),
            "what is left after the video's compression, which hides faint noise",
            "the picture is all black or white",
        ),
        finding(
            "jpeg_quality",
            [footage.jpeg_quality for footage in footages],
            (1, 100),
            "that which leaves blocks as plain as the video's",
            "the picture shows no blocks",
        ),
    ]


def _row_time(episode: Episode) -> float:
    return float(episode.time[-1] - episode.time[0]) / (len(episode) - 1)
