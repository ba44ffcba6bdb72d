"""Filling in `[sensors]` from a recording, and saying in the recipe where each value came from."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from foldline.datasets import Dataset, JointColumn, JointMap, Lag, estimate_lag
from foldline.datasets.cameras import feature_key
from foldline.real2sim.joints.guess import own_columns
from foldline.real2sim.sensors.findings import (
    Finding,
    camera_findings,
    drive_findings,
    encoder_findings,
    tracker_findings,
)
from foldline.settings import Progress
from foldline.sim1.cameras import CameraSettings
from foldline.sim1.rigs import Rig
from foldline.sim1.sensors import SensorSettings
from foldline.sim1.sensors.settings import USUAL_VARIATION

_MOST_EPISODES = 12


def estimate_sensors(
    dataset: Dataset,
    rig: Rig,
    joints: Sequence[JointColumn],
    cameras: Mapping[str, CameraSettings],
    lag: Lag | None = None,
    progress: Progress = lambda done, total: None,
) -> list[Finding]:
    """What a dataset reveals. Give it only episodes that may be fitted to, and its `lag` if known."""
    stride = math.ceil(len(dataset.episodes) / _MOST_EPISODES)
    joint_map = JointMap.build(joints or own_columns(rig), dataset.schema, rig.joints)
    episodes = [joint_map.to_rig(dataset.episodes[n]) for n in range(0, len(dataset.episodes), stride)]
    episodes = [
        episode
        for episode in episodes
        if episode.time[-1] > episode.time[0] and np.isfinite([episode.state, episode.action]).all()
    ]
    step, noise = encoder_findings(rig, episodes)
    # Rounding twice, to grids whose zeros differ, would only add error.
    rounded = [np.degrees((entry.step or 0) / abs(entry.scale)) for entry in joints]
    if step.bounds and rounded and np.allclose(step.bounds, np.median(rounded), rtol=0.05, atol=0):
        remark = (
            f"The recorded values are {step.bounds[0]:g} degrees apart, to which reference.joints rounds."
        )
        step = replace(step, bounds=(0, 0), remark=remark)
    findings = [*drive_findings(rig, episodes, lag or estimate_lag(dataset)[0]), step, noise]
    findings += tracker_findings(rig, episodes)
    for done, (name, camera) in enumerate(cameras.items()):
        progress(done, len(cameras))
        findings += camera_findings(rig, name, feature_key(name), camera.mount or rig.mounts[0], episodes)
    progress(len(cameras), len(cameras))
    return findings


def settings_from(findings: Sequence[Finding], given: SensorSettings | None = None) -> SensorSettings:
    """The section with each range that was found, and otherwise those `given`."""
    fields: dict[str, Any] = given.model_dump(exclude_defaults=True) if given else {}
    for finding in findings:
        if finding.bounds:
            _, *sections, key = finding.path
            reduce(lambda table, name: table.setdefault(name, {}), sections, fields)[key] = finding.bounds
    return SensorSettings.model_validate(fields)


def widened(finding: Finding) -> Finding:
    """A camera's colours vary more from one day to the next than within one recording.

    A range within the usual one is left to `vary_colour`, so that it can be turned off.
    """
    if not (finding.camera and finding.bounds and (usual := getattr(USUAL_VARIATION, finding.key))):
        return finding
    low, high = finding.bounds
    if finding.key == "noise":
        return replace(finding, bounds=(round(0.5 * low, 2), round(min(max(high, usual[1]), 50), 2)))
    wide = min(low, usual[0]), max(high, usual[1])
    return replace(finding, bounds=None if wide == usual else wide)
