"""Fitting cameras to a table of marks, and saying how far the result can be trusted."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from foldline.datasets import CameraFormat
from foldline.datasets.cameras import feature_key
from foldline.real2sim.cameras.marks import Located, locate_marks
from foldline.real2sim.cameras.resection import Prior, Resection, Sightings, resect
from foldline.real2sim.frames import Recorded
from foldline.sim1.cameras import CameraSettings, intrinsics, is_fixed, own_pose
from foldline.sim1.rigs import Rig

# Deviations in m and degrees, by whether the camera is fixed: how far it may be from its mount, and
# how well it must be known for the marks to have decided it.
_PRIOR_SHIFT, _PRIOR_TURN = {True: 0.5, False: 0.04}, {True: 60, False: 25}
_DECIDED_SHIFT, _DECIDED_TURN = {True: 0.08, False: 0.015}, 5.0
_DECIDED_FOVY = 0.1  # Of itself
_POOR, _USELESS = 0.025, 0.1  # Errors, as shares of the picture's height
_FEWEST_SPARE = 2.5
_CLEARLY_BETTER = 20.0  # The misfit that another mount must save, besides halving it or the error
_FOVY_LIMITS, _FARTHEST = (5, 150), {True: 10.0, False: 0.45}  # Within what a recipe takes


def fit_cameras(
    marks: Path, given: Mapping[str, CameraSettings], recorded: Recorded, rig: Rig
) -> tuple[dict[str, CameraSettings], list[str]]:
    """All the `given` cameras, with those in the CSV file `marks` fitted, and sentences on each fit."""
    cameras = dict(given)
    by_camera, notes = locate_marks(marks, recorded, rig)
    for name, located in by_camera.items():
        size = recorded.sizes[feature_key(name)]
        cameras[name], more = _fit_one(name, cameras[name], size, located, rig)
        notes += more
    if unmarked := [name for name in cameras if name not in by_camera]:
        notes.append(f"Not fitted, for want of marks in {marks.name}: {', '.join(unmarked)}.")
    return cameras, notes


def _fit_one(
    name: str, given: CameraSettings, size: CameraFormat, located: Sequence[Located], rig: Rig
) -> tuple[CameraSettings, list[str]]:
    camera, fit = _on_the_best_mount(name, given, size, located, rig)
    fixed = is_fixed(camera.mount or "", rig)
    if fixed and all(np.isnan(one.point[0]) for one in located):
        return given, [
            f"Camera {name} is not fitted: points whose place is unknown say nothing about a fixed camera. "
            "Mark fingertips, or give the points' x and y."
        ]
    suspect = "Check the marks, reference.joints, the arms' bases in [setup], and the camera's mount."
    possible = (
        _FOVY_LIMITS[0] <= fit.fovy_deg <= _FOVY_LIMITS[1]
        and np.linalg.norm(fit.pose[:3, 3]) < _FARTHEST[fixed]
    )
    if fit.error > _USELESS * size.height or not possible:
        return given, [
            f"Camera {name} is not fitted: no likely camera explains its marks. The best is off by "
            f"{fit.error:.1f} pixels, with a field of view of {fit.fovy_deg:.0f} degrees. {suspect}"
        ]

    used = len(located) - len(fit.set_aside)
    notes = [
        f"Camera {name} is fitted to {used} mark{'s' * (used > 1)}, with a reprojection error of "
        f"{fit.error:.1f} pixels (root mean square). Its field of view is {fit.fovy_deg:.1f} ± "
        f"{fit.fovy_deviation_deg:.1f} degrees, its position is known to ± {1000 * fit.shift_deviation:.0f} "
        f"mm, and its direction to ± {fit.turn_deviation_deg:.1f} degrees."
    ]
    if camera.mount != given.mount:
        notes.append(f"The marks show that {name} is on the {camera.mount} mount, and not on {given.mount}.")
    for mark, rivals in fit.set_aside.items():
        lines = " or ".join(str(located[rival].mark.line) for rival in rivals)
        notes.append(
            f"The mark on line {located[mark].mark.line} is left out: the others put its point "
            f"{fit.errors[mark]:.0f} pixels away."
            + (f" The wrong one could as well be on line {lines}." if rivals else "")
        )
    if fit.error > _POOR * size.height:
        notes.append(f"The fit of {name} is poor, so it may be further out than that. {suspect}")
    notes += _undecided(name, fit, fixed)
    return camera.placed(fit.pose).model_copy(update={"fovy_deg": round(fit.fovy_deg, 2)}), notes


def _on_the_best_mount(
    name: str, given: CameraSettings, size: CameraFormat, located: Sequence[Located], rig: Rig
) -> tuple[CameraSettings, Resection]:
    """A mount may be only a guess from the camera's name, so the marks can overrule it."""
    own = _resect(name, given, size, located, rig)
    if own.misfit < _CLEARLY_BETTER or (len(own.set_aside) < 2 and own.error < _POOR / 2 * size.height):
        return given, own
    fixed, bare = is_fixed(given.mount or "", rig), dict.fromkeys(("eye", "target", "up"))
    others = [
        given.model_copy(update={**bare, "mount": mount, "fovy_deg": rig.fovy_deg(mount)})
        for mount in rig.mounts
        if mount != given.mount and not (fixed and is_fixed(mount, rig))
    ]
    fits = [(camera, _resect(name, camera, size, located, rig)) for camera in others]
    camera, best = min(fits, key=lambda pair: pair[1].misfit)
    halved = best.misfit < own.misfit / 2 or best.error < own.error / 2
    better = halved and best.misfit < own.misfit - _CLEARLY_BETTER
    return (camera, best) if better and best.error < _USELESS * size.height else (given, own)


def _resect(
    name: str, camera: CameraSettings, size: CameraFormat, located: Sequence[Located], rig: Rig
) -> Resection:
    mount = camera.mount or rig.mounts[0]
    fixed = is_fixed(mount, rig)
    sought = sorted({one.mark.point for one in located if np.isnan(one.point[0])})
    seen = Sightings(
        pixels=np.array([one.mark.pixel for one in located]),
        points=np.array([one.point for one in located]),
        unknown=np.array([sought.index(o.mark.point) if o.mark.point in sought else -1 for o in located]),
        frame_in_world=np.array(
            [np.eye(4) if fixed else rig.pose(one.joints).camera_in_world[mount] for one in located]
        ),
    )
    prior = Prior(
        camera=intrinsics(camera, size, rig),
        pose=own_pose(name, camera, rig),
        shift=_PRIOR_SHIFT[fixed],
        turn=math.radians(_PRIOR_TURN[fixed]),
        pivot=np.array(rig.description.views[mount].target) if fixed else None,
    )
    return resect(seen, prior)


def _undecided(name: str, fit: Resection, fixed: bool) -> list[str]:
    loose = {
        "position": fit.shift_deviation > _DECIDED_SHIFT[fixed],
        "direction": fit.turn_deviation_deg > _DECIDED_TURN,
        "field of view": fit.fovy_deviation_deg > _DECIDED_FOVY * fit.fovy_deg,
    }
    notes = []
    if any(loose.values()):
        remedy = (
            "Mark more points, across the picture and at different heights."
            if fixed
            else "Mark points on the table in more frames, between which the wrist both moves and turns."
        )
        notes.append(
            f"The marks cannot decide {name}'s {' or '.join(what for what in loose if loose[what])}, "
            f"so the answer leans on its mount's. {remedy}"
        )
    if fit.spare < _FEWEST_SPARE:
        notes.append(
            f"Camera {name} has too few marks for them to check one another: a small error proves nothing, "
            "and a wrong mark would not show."
        )
    return notes
