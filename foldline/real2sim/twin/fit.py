"""Fitting a set-up stage by stage: from the joints and RGB video to cameras, arms and objects."""

from collections.abc import Callable, Collection, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from foldline.datasets import Episode
from foldline.real2sim.joints.guess import arm_model
from foldline.real2sim.twin.adjustment import CORRELATED, Adjustment
from foldline.real2sim.twin.alignment import align_fixed, align_wrist, find_roll, square_up_hand
from foldline.real2sim.twin.cameras import POSE_KEYS, add_camera, as_found, fault, free_lens, wrist_arm
from foldline.real2sim.twin.contacts import while_empty
from foldline.real2sim.twin.grippers import find_gripper
from foldline.real2sim.twin.kinematics import Kinematics, base_pose
from foldline.real2sim.twin.model import CameraModel, Model, Motion, Placement
from foldline.real2sim.twin.objects import find_objects, forget_unmoved, match_corners, match_outlines
from foldline.real2sim.twin.registration import match_wrists, register_wrists
from foldline.real2sim.twin.search import Found, Recording
from foldline.real2sim.twin.selection import camera_places, read_clips, varied_episodes
from foldline.real2sim.twin.shadows import without_shadows
from foldline.real2sim.twin.shapes import KnownSize, common_size
from foldline.real2sim.twin.silhouettes import Rasteriser
from foldline.real2sim.twin.start import Freedom, Place, find_start
from foldline.reporter import Reporter
from foldline.sim1.arrays import Floats
from foldline.sim1.cameras import CameraSettings
from foldline.sim1.rigs import Rig, Setup

_SHORTEST = 1.0  # s
_OFFSET = np.radians(5)  # The standard deviation of a joint's zero
_SCALE = 0.06  # Likewise of its units, as a share
_GRIPPER = (0.03, 0.25)  # Likewise of its closed value and its travel, as shares of that travel
_BASE = (0.1, 0.1, 0.05, 0.2)  # m and rad
_WORTHWHILE = 0.04  # The share of the cost that joint offsets must explain
_WRIST = (0.03, 0.4)  # m and rad from its mount
_SOLID = 0.75  # The share of tracks that are not of shadows, above which shadows do no harm
_STAGES = 9

Recordings = Mapping[Place, Mapping[int, Recording]]


@dataclass(frozen=True, kw_only=True)
class Held:
    """What the user has set, and the fit leaves as it is."""

    joints: frozenset[int] = frozenset()
    bases: frozenset[int] = frozenset()
    """The arms whose place on the table is set. `heights` are those whose height is."""
    heights: frozenset[int] = frozenset()
    cameras: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """By camera, its keys."""
    lags: Mapping[str, float] = field(default_factory=dict)
    size: tuple[float | None, float | None] = (None, None)
    """m: a towel's width and length."""

    def of(self, camera: str) -> frozenset[str]:
        """A camera's keys."""
        return self.cameras.get(camera, frozenset())


@dataclass(kw_only=True, eq=False)
class SetupFit:
    """What was found. The arms are numbered as in the rig that was given, even if they are `exchanged`."""

    adjustment: Adjustment | None = None
    """None if no camera could be fitted."""
    episodes: list[int] = field(default_factory=list)
    """For each of its episodes, the place among those that were given."""
    placements: dict[Place, Placement] = field(default_factory=dict)
    places: dict[str, list[int | None]] = field(default_factory=dict)
    """By camera, where it stood in each of the episodes given. None if it has no picture."""
    faults: dict[Place, str] = field(default_factory=dict)
    deviations: Floats = field(default_factory=lambda: np.zeros(0))
    """Each parameter's standard deviation."""
    size: Floats | None = None
    """[2] m, if the episodes show one towel."""
    exchanged: bool = False
    """Whether the first arm stands on the right."""
    doubts: list[str] = field(default_factory=list)

    @property
    def unfitted(self) -> dict[str, str]:
        """By name, why a camera was fitted in none of its places."""
        fitted = {name for name, _ in self.placements}
        return {
            name: why for (name, _), why in sorted(self.faults.items(), reverse=True) if name not in fitted
        }


def is_usable(episode: Episode) -> bool:
    """Whether it has enough of its joints to fit anything to."""
    time = episode.time[np.isfinite(episode.state).all(axis=1) & np.isfinite(episode.time)]
    return len(time) > 4 and time.max() - time[0] >= _SHORTEST


def fit_setup(
    rig: Rig,
    episodes: Sequence[Episode],
    cameras: Mapping[str, CameraSettings],
    held: Held,
    hints: Mapping[str, CameraSettings],
    reporter: Reporter,
    unscaled: Collection[int] = (),
) -> SetupFit:
    """From usable `episodes` in the rig's joints, and resolved `cameras`.

    `hints` are poses worth trying. `unscaled` are the joints whose units rest on a calibration's range.
    """
    kinematics, fit = Kinematics(rig), SetupFit()
    wrists = {name: arm for name, camera in cameras.items() if (arm := wrist_arm(camera, rig)) is not None}
    if not episodes:
        return SetupFit(faults={(name, 0): f"no episode lasts {_SHORTEST:g} s" for name in cameras})
    fit.places = {
        name: camera_places(episodes, name, name in wrists or bool(POSE_KEYS & held.of(name)))
        for name in cameras
    }
    fit.episodes = varied_episodes(fit.places, len(episodes))
    motions = [Motion(episodes[number]) for number in fit.episodes]
    clips = read_clips([episodes[number] for number in fit.episodes], list(cameras), wrists, reporter)
    recordings: dict[Place, dict[int, Recording]] = {}
    for (name, number), clip in clips.items():
        own = while_empty(clip, motions[number], kinematics) if name in wrists else clip
        recordings.setdefault((name, fit.places[name][fit.episodes[number]] or 0), {})[number] = (
            motions[number],
            own,
        )
    fit.faults = {
        (name, 0): "its video shows nothing" for name in cameras if all(p[0] != name for p in recordings)
    }
    if not recordings:
        return fit

    with reporter.stage("fit cameras") as progress:
        done = count()

        def step() -> None:
            progress(min(next(done), _STAGES - 1), _STAGES)

        def cameras_from(seen: Recordings, fit: SetupFit) -> Adjustment | None:
            if adjustment := _start(kinematics, motions, seen, cameras, wrists, held, hints, fit):
                step()
                if any(view.fixed for view in adjustment.views):
                    loose = [joint for joint in unscaled if joint not in held.joints]
                    adjustment.model.parameters.deviation[adjustment.model.scales[loose]] = _SCALE
                _fit_cameras(adjustment, held, fit, step)
            return adjustment

        step()
        again = deepcopy(fit)
        adjustment = cameras_from(recordings, fit)
        if clearer := _without_shadows(recordings, [place for place in fit.faults if place[0] not in wrists]):
            other = cameras_from(clearer, again)
            adjustment, fit = (other, again) if len(again.faults) < len(fit.faults) else (adjustment, fit)
        if adjustment and adjustment.views:
            _fit_objects(adjustment, held, fit, step)
            fit.adjustment = adjustment if adjustment.views else None
        progress(_STAGES, _STAGES)
    return fit


def _without_shadows(recordings: Recordings, failed: Collection[Place]) -> Recordings | None:
    """Without the tracks of shadows in the `failed` fixed cameras. None if those are too few to be the cause.

    A pale arm on a pale table looks like a shadow, so this is only a second try.
    """
    clearer: dict[Place, Mapping[int, Recording]] = {}
    for place in recordings.keys() & failed:
        own = {
            number: (motion, without_shadows(clip)) for number, (motion, clip) in recordings[place].items()
        }
        left, all_ = (sum(len(clip.frames) for _, clip in each.values()) for each in (own, recordings[place]))
        clearer |= {place: own} if left < _SOLID * all_ else {}
    return {**recordings, **clearer} if clearer else None


def _start(
    kinematics: Kinematics,
    motions: Sequence[Motion],
    recordings: Recordings,
    cameras: Mapping[str, CameraSettings],
    wrists: Mapping[str, int],
    held: Held,
    hints: Mapping[str, CameraSettings],
    fit: SetupFit,
) -> Adjustment | None:
    """The problem, at the poses that the search finds."""
    placed = {place for place in recordings if POSE_KEYS & held.of(place[0])}
    free = Freedom(
        conventions=not held.joints and not placed,
        any_roll=arm_model(kinematics.rig).is_so_arm and not held.joints and not placed,
        bases=not held.bases,
        mounts=frozenset(name for name in wrists if "mount" not in held.of(name)),
    )
    sought = {place: list(own.values()) for place, own in recordings.items() if place not in placed}
    guess, found = find_start(
        kinematics,
        motions,
        sought,
        wrists,
        free,
        lambda name, guess: [as_found(name, hints[name], kinematics, guess)] if name in hints else [],
    )
    found |= {place: as_found(place[0], cameras[place[0]], kinematics, guess) for place in placed}
    fit.faults |= dict.fromkeys(
        recordings.keys() - found.keys(), "too little in its picture moves with the arms"
    )
    if not found:
        return None
    model, models = Model(kinematics, guess), dict[str, CameraModel]()
    for place, start in found.items():
        name = place[0]
        if name not in models:
            models[name] = add_camera(model, name, cameras[name], held.of(name), start)
            if name in held.lags:
                model.parameters.hold(models[name].lag, held.lags[name])
        fit.placements[place] = model.place(
            models[name], start.link, start.pose, *_room(start, place in placed)
        )
    views = [
        model.view(number, *recording, placement)
        for place, placement in fit.placements.items()
        for number, recording in recordings[place].items()
    ]
    arms = {place[0]: int(kinematics.arm_of[start.link]) for place, start in found.items() if start.link}
    seen = {
        name: find_gripper(list(recordings[name, 0].values()), kinematics.rig.grippers, arm)
        for name, arm in arms.items()
    }
    grippers = {name: gripper for name, gripper in seen.items() if gripper}
    return Adjustment(model, motions, views, grippers, Rasteriser(kinematics))


def _room(start: Found, held: bool) -> tuple[float, float]:
    return (0, 0) if held else _WRIST if start.link else (1.0, 1.0)


def _fit_cameras(adjustment: Adjustment, held: Held, fit: SetupFit, step: Callable[[], None]) -> None:
    """To the tracks and then to the arms' outlines. Cameras that this does not explain are dropped."""
    model, parameters, rig = adjustment.model, adjustment.model.parameters, adjustment.model.kinematics.rig
    joints = [joint for joint in rig.arm_joints if joint not in held.joints]
    bases = [arm for arm in range(len(rig.arms)) if arm not in held.bases]
    fixed = any(view.fixed for view in adjustment.views)
    if not fixed:  # Only a view of a base tells its first joint's zero from its yaw.
        joints = [joint for joint in joints if joint % (len(rig.joints) // len(rig.arms))]
    else:
        # The first base sets the table's frame, unless something that the user gave does.
        anchored = bool(held.bases) or any(
            v.fixed and not parameters.deviation[v.placement.pose].any() for v in adjustment.views
        )
        parameters.deviation[model.bases[bases[not anchored :]]] = _BASE
    parameters.deviation[model.bases[:, 2]] = [
        _BASE[2] * (arm not in held.heights) for arm in range(len(rig.arms))
    ]
    # Tracks alone can be explained by offsets that an arm with a factory calibration does not have.
    if not fixed or arm_model(rig).is_so_arm:
        parameters.deviation[model.offsets[joints]] = _OFFSET
    adjustment.solve(4, noise=3)
    for placement in fit.placements.values():
        free_lens(model, placement.camera, held.of(placement.camera.name))
    adjustment.solve(4, noise=2)
    adjustment.loosen_wrists()
    adjustment.solve(5, noise=1)
    _drop_failures(adjustment, fit, tracks_only=True)
    fixed = any(view.fixed for view in adjustment.views)
    step()
    for placement in (placement for placement in fit.placements.values() if not placement.link):
        align_fixed(adjustment, placement)
    for arm in range(len(rig.arms)) if fixed and arm_model(rig).is_so_arm else ():
        if rig.grippers[arm] - 1 in joints:
            find_roll(adjustment, arm)
    for placement in (placement for placement in fit.placements.values() if placement.link):
        roll = rig.grippers[model.kinematics.arm_of[placement.link]] - 1
        if not fixed and roll in joints and arm_model(rig).is_so_arm:
            square_up_hand(adjustment, placement)
        align_wrist(adjustment, placement)
        if not fixed and placement not in adjustment.outlined and roll in joints:
            joints.remove(roll)  # Nothing then tells its zero from the camera's place on the hand.
            parameters.hold(model.offsets[roll])
    step()
    parameters.deviation[model.offsets[joints]] = _OFFSET
    if adjustment.outlined:
        for reach in (8, 5, 3):
            adjustment.match_silhouettes(reach)
            adjustment.solve(3)
            grippers = [joint for joint in rig.grippers if joint not in held.joints]
            parameters.deviation[[model.offsets[grippers], model.scales[grippers]]] = np.array(_GRIPPER)[
                :, None
            ]
        # The gripper's range is better known now.
        if late := [
            placement for placement in fit.placements.values() if placement not in adjustment.outlined
        ]:
            for placement in late if fixed else ():
                align_wrist(adjustment, placement)
            for reach in (5, 3) if adjustment.outlined.intersection(late) else ():
                adjustment.match_silhouettes(reach)
                adjustment.solve(3)
    step()
    _drop_failures(adjustment, fit)


def _drop_failures(adjustment: Adjustment, fit: SetupFit, tracks_only: bool = False) -> None:
    parameters = adjustment.model.parameters
    for place, placement in list(fit.placements.items()):
        if parameters.deviation[placement.pose].any() and (why := fault(adjustment, placement, tracks_only)):
            fit.faults[place] = why
            adjustment.drop([view for view in adjustment.views if view.placement is fit.placements[place]])
            parameters.hold(fit.placements.pop(place).pose)


def _fit_objects(adjustment: Adjustment, held: Held, fit: SetupFit, step: Callable[[], None]) -> None:
    """What the cameras see of the table and the object ties them to each other."""
    model, parameters, rig = adjustment.model, adjustment.model.parameters, adjustment.model.kinematics.rig
    unplaced = len(rig.arms) > 1 and not held.bases and not any(view.fixed for view in adjustment.views)
    if not register_wrists(adjustment, move_base=unplaced) and unplaced:
        fit.doubts.append(
            "The video does not clearly show where one arm stands beside the other. Measure it, set "
            "setup.left_base and setup.right_base, and fit again."
        )
    adjustment.solve(3)
    if not held.bases and all(
        parameters.deviation[v.placement.pose].any() for v in adjustment.views if v.fixed
    ):
        fit.exchanged = _centre(model, list(fit.placements.values()), may_exchange=not held.joints)
    step()
    adjustment.size = KnownSize(measured=held.size)
    find_objects(adjustment)
    if len({view.placement.camera for view in adjustment.views if view.fixed}) > 1:
        match_corners(adjustment)
        for pixels in (6, 4):
            adjustment.solve(4)
            adjustment.match_silhouettes(pixels)
        find_objects(adjustment, anew=False)
    for reach in (0.02, 0.008):
        step()
        match_outlines(adjustment, reach)
        adjustment.match_silhouettes(3)
        match_wrists(adjustment)
        adjustment.solve(4)
        if reach > 0.01:
            adjustment.settle_lenses()
            adjustment.settle(np.append(model.offsets[list(rig.grippers)], model.scales), _WORTHWHILE / 2)
            adjustment.settle(model.offsets[rig.arm_joints], _WORTHWHILE)
        fit.size = common_size([sighting.rectangle for sighting in adjustment.sightings.values()])
        if reach < 0.01:
            _drop_failures(adjustment, fit)
        find_objects(adjustment, fit.size, anew=fit.size is not None)
        forget_unmoved(adjustment)
    step()
    # A first joint's zero turns the whole scene, and a last one's turns a wrist camera. Neither is an error.
    free = parameters.deviation.copy()
    parameters.deviation[
        model.offsets[[0, *(np.subtract(rig.grippers, 1) if not adjustment.outlined else ())]]
    ] = 0
    fit.deviations, parameters.deviation = CORRELATED * parameters.posterior(adjustment.terms), free


def _centre(model: Model, placements: Sequence[Placement], may_exchange: bool) -> bool:
    """Move the table's frame so that the bases are about where the rig has them.

    Gives whether the arms then stand the other way round.
    """
    rig, parameters = model.kinematics.rig, model.parameters
    usual = Kinematics(Rig(rig.arm, Setup(arms=rig.setup.arms))).bases
    bases = parameters.values[model.bases]
    turn = np.angle(np.exp(1j * (usual[:, 3] - bases[:, 3])).sum())
    if (
        len(bases) > 1
    ):  # A base's yaw is hard to tell from its first joint's zero. The line between two is not.
        lines = [complex(*(each[1, :2] - each[0, :2])) for each in (usual, bases)]
        turn += np.angle((lines[0] / lines[1] * np.exp(-1j * turn)) ** 2) / 2
    shift = usual[:, :2].mean(axis=0) - base_pose(np.array([0, 0, 0, turn]))[:2, :2] @ bases[:, :2].mean(
        axis=0
    )
    move = base_pose(np.array([*shift, 0, turn]))
    for values in (parameters.values, parameters.mean):
        for places in (
            *model.bases[:, :3],
            *(placement.pose[:3] for placement in placements if not placement.link),
        ):
            values[places] = move[:3, :3] @ values[places] + move[:3, 3]
        values[model.bases[:, 3]] += turn
    for placement in (placement for placement in placements if not placement.link):
        placement.turn = move[:3, :3] @ placement.turn
    across = parameters.values[model.bases[-1, :2]] - parameters.values[model.bases[0, :2]]
    alike = not model.kinematics.rig.description.right_arm
    return may_exchange and alike and bool(across @ (usual[-1, :2] - usual[0, :2]) < 0)
