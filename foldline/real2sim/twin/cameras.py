"""Between a recipe's cameras and the fit's, and judging whether a camera was fitted at all."""

from collections.abc import Collection

import numpy as np

from foldline.datasets import CameraFormat
from foldline.real2sim.twin.adjustment import Adjustment
from foldline.real2sim.twin.kinematics import Kinematics
from foldline.real2sim.twin.model import (
    ASPECT,
    CENTRE,
    FOCAL,
    FROM_OPENCV,
    K1,
    CameraModel,
    Guess,
    Model,
    Placement,
    distortion_for,
    fovy_deg,
)
from foldline.real2sim.twin.search import Found, usual_wrist
from foldline.sim1.arrays import Floats
from foldline.sim1.cameras import CameraSettings, intrinsics, is_fixed, own_pose
from foldline.sim1.render.distortion import covering
from foldline.sim1.rigs import Rig
from foldline.sim1.rigs.frames import seen_from

POSE_KEYS = frozenset({"eye", "target", "up"})
LENS_KEYS: dict[str, int | slice] = {
    "fovy_deg": FOCAL,
    "pixel_aspect": ASPECT,
    "centre": CENTRE,
    "distortion": K1,
}
LENS_DEVIATIONS = np.array([0.4, 0.15, 0.03, 0.03, 0.08])

_ON_THE_TRACK, _ON_THE_EDGE = 2.5, 1.5  # Pixels
_LEAST_TRACKS, _LEAST_EDGES = 0.5, 0.3  # The shares that must be
_FEWEST_EDGES = 200
_SAME_OUTLINE = 0.9
_LEAST_FINGERS = 0.2  # The overlap of the drawn ones with the real ones
_MOST_SLACK_DEG = 8.0
_FOVY_DEG, _FARTHEST = (15, 140), {True: 6.0, False: 0.3}  # m, by whether it is fixed


def wrist_arm(camera: CameraSettings, rig: Rig) -> int | None:
    """The arm that a resolved camera is on."""
    mount = camera.mount or rig.mounts[0]
    return None if is_fixed(mount, rig) else rig.arms.index(mount.removesuffix("_wrist"))


def as_found(name: str, camera: CameraSettings, kinematics: Kinematics, guess: Guess) -> Found:
    """A resolved camera, where the recipe has it."""
    rig, pose = kinematics.rig, own_pose(name, camera, kinematics.rig) @ FROM_OPENCV
    fovy = camera.fovy_deg or rig.fovy_deg(camera.mount or rig.mounts[0])
    if (arm := wrist_arm(camera, rig)) is None:
        return Found(guess=guess, link=0, pose=pose, fovy_deg=fovy)
    mount = usual_wrist(kinematics, guess, arm)
    return Found(guess=guess, link=mount.link, pose=mount.pose @ FROM_OPENCV @ pose, fovy_deg=fovy)


def add_camera(
    model: Model, name: str, given: CameraSettings, held: Collection[str], start: Found
) -> CameraModel:
    """With the lens's `held` keys as they are `given`."""
    fovy = given.fovy_deg if "fovy_deg" in held and given.fovy_deg else start.fovy_deg
    camera = model.add_camera(name, fovy, given.distortion if "distortion" in held else ())
    model.parameters.values[camera.lag] = start.lag
    for key, value in (
        ("fovy_deg", None),
        ("pixel_aspect", np.log(given.pixel_aspect)),
        ("centre", given.centre),
    ):
        if key in held:
            model.parameters.hold(camera.intrinsics[LENS_KEYS[key]], value)
    return camera


def free_lens(model: Model, camera: CameraModel, held: Collection[str]) -> None:
    """Let it be stretched, off centre and distorted."""
    for key, part in LENS_KEYS.items():
        if key not in held:
            model.parameters.deviation[camera.intrinsics[part]] = LENS_DEVIATIONS[part]


def as_settings(model: Model, placement: Placement, given: CameraSettings) -> CameraSettings:
    """`given`, with the fitted mount, pose and lens."""
    kinematics, values = model.kinematics, model.parameters.values
    rig = kinematics.rig
    lens = values[placement.camera.intrinsics]
    pose = placement.in_link(values) @ FROM_OPENCV
    mount = given.mount
    if placement.link:
        arm = int(kinematics.arm_of[placement.link])
        mount = f"{rig.arms[arm]}_wrist"
        pose = seen_from(usual_wrist(kinematics, model.guess, arm).pose @ FROM_OPENCV, pose)
    fitted = {
        "mount": mount,
        "fovy_deg": round(fovy_deg(lens[FOCAL]), 2),
        "pixel_aspect": round(float(np.exp(lens[ASPECT])), 4),
        "centre": tuple((lens[CENTRE].round(4) + 0.0).tolist()),
        "distortion": placement.camera.distortion
        or tuple(round(k, 4) for k in distortion_for(float(lens[K1]))),
        "moved": (),
    }
    return given.placed(pose).model_copy(update=fitted)


def _errors(adjustment: Adjustment, placement: Placement) -> tuple[Floats, float, int]:
    """Pixels for each track, the share of the arms' outline on an edge, and how many edges were sought."""
    tracks = [term.errors() for view, term in adjustment.tracks.items() if view.placement is placement]
    edges = [term for view, term in adjustment.silhouettes.items() if view.placement is placement]
    found = np.abs(np.concatenate([[], *(term.errors() for term in edges)]))
    sought = sum(term.sought for term in edges)
    return np.concatenate([[], *tracks]), int((found < _ON_THE_EDGE).sum()) / max(sought, 1), sought


def shows_the_model(adjustment: Adjustment, placement: Placement) -> bool:
    """Whether the arms in its video have the model's very outline."""
    _, outlined, _ = _errors(adjustment, placement)
    return outlined > _SAME_OUTLINE


def _slack_deg(adjustment: Adjustment, placement: Placement) -> float:
    values = adjustment.model.parameters.values
    turns = np.concatenate([values[v.slack[:, 3:]] for v in adjustment.views if v.placement is placement])
    turns = turns[turns.any(axis=1)]
    return float(np.degrees(np.median(np.linalg.norm(turns, axis=1)))) if len(turns) else 0.0


def _fingers_astray(adjustment: Adjustment, placement: Placement) -> bool:
    views = [view for view in adjustment.views if view.placement is placement][:3]
    seen = placement.camera.name in adjustment.grippers
    return seen and max(adjustment.arms_seen(view, 4, 0).agreement for view in views) < _LEAST_FINGERS


def _can_be_drawn(adjustment: Adjustment, placement: Placement) -> bool:
    width, height = next(view.clip.size for view in adjustment.views if view.placement is placement)
    camera = as_settings(adjustment.model, placement, CameraSettings())
    try:
        covering(
            intrinsics(camera, CameraFormat(height=height, width=width), adjustment.model.kinematics.rig)
        )
    except ValueError:
        return False
    return True


def fault(adjustment: Adjustment, placement: Placement, tracks_only: bool = False) -> str:
    """Why this is no fit, or nothing if it is one."""
    values, fixed = adjustment.model.parameters.values, not placement.link
    tracks, outlined, sought = _errors(adjustment, placement)
    tracked = np.mean(tracks < _ON_THE_TRACK) if len(tracks) else 1
    pose, fovy = placement.in_link(values), fovy_deg(values[placement.camera.intrinsics[FOCAL]])
    if tracked < _LEAST_TRACKS:
        return f"the best pose explains only {tracked:.0%} of what moves in its picture"
    if tracks_only:
        return ""
    if not fixed and _fingers_astray(adjustment, placement):
        return "at the best pose, the drawn fingers are nowhere near those in its picture"
    if fixed and sought < _FEWEST_EDGES:
        return "too little of the arms is in its view"
    if fixed and outlined < _LEAST_EDGES:
        return f"at the best pose, only {outlined:.0%} of the drawn arms' outline lies on the real one"
    if (slack := _slack_deg(adjustment, placement)) > _MOST_SLACK_DEG:
        return f"at the best pose, its picture still turns {slack:.0f} degrees from where the joints say"
    lens = values[placement.camera.intrinsics]
    odd = abs(lens[ASPECT]) > 1 or np.abs(lens[CENTRE]).max() > 0.4
    if odd or not _FOVY_DEG[0] < fovy < _FOVY_DEG[1] or np.linalg.norm(pose[:3, 3]) > _FARTHEST[fixed]:
        return "the best pose or lens is not one that a camera would have"
    if not _can_be_drawn(adjustment, placement):
        return "its lens distorts more than can be drawn"
    return "the best pose is under the table" if fixed and pose[2, 3] < 0 else ""


def account(adjustment: Adjustment, placement: Placement, deviations: Floats) -> str:
    """How well it is known, from the parameters' standard `deviations`."""
    tracks, outlined, sought = _errors(adjustment, placement)
    shift, turn = (float(np.linalg.norm(deviations[part])) for part in np.split(placement.pose, 2))
    focal = adjustment.model.parameters.values[placement.camera.intrinsics[FOCAL]]
    fovy = fovy_deg(focal - deviations[placement.camera.intrinsics[FOCAL]]) - fovy_deg(focal)
    lens = f"± {fovy:.1f}°" if fovy else "as given"
    parts = [f"Position ± {1000 * shift:.0f} mm, direction ± {np.degrees(turn):.1f}°, field of view {lens}."]
    if not shift:
        parts = ["Its pose is the one that was given."]
    if len(tracks):
        parts.append(f"{len(tracks)} tracks are off by {np.median(tracks):.1f} px.")
    if sought:
        parts.append(f"{outlined:.0%} of the arms' outline is within {_ON_THE_EDGE} px of an edge.")
    elif placement.link:
        parts.append("Its fingers are not the model's, and were not used.")
    if slack := _slack_deg(adjustment, placement):
        parts.append(f"It strays {slack:.1f}° from where the joints put it.")
    return " ".join(parts)
