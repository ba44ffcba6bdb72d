"""Fitting a digital twin to a recipe's reference, and putting what is found in the recipe's keys."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from foldline.datasets import Episode, JointMap
from foldline.datasets.episode import spaced_episodes
from foldline.datasets.identity import signature
from foldline.jobs.job import Job
from foldline.jobs.recipes.keys import flattened, with_values
from foldline.jobs.recipes.recipe import Recipe
from foldline.real2sim.reference import Reference
from foldline.real2sim.twin.adjustment import Adjustment
from foldline.real2sim.twin.arms import (
    bases_account,
    fitted_joints,
    fitted_setup,
    joints_account,
    normalised,
    within_a_turn,
)
from foldline.real2sim.twin.episodes import describe_jointly_fitted, fit_episode, with_one_rope
from foldline.real2sim.twin.fingers import find_fingers
from foldline.real2sim.twin.fit import Held, SetupFit, fit_setup, is_usable
from foldline.real2sim.twin.paint import link_colours
from foldline.real2sim.twin.pictures import hex_colour, save_picture
from foldline.real2sim.twin.places import FittedCameras, fitted_cameras
from foldline.real2sim.twin.record import EpisodeFit, Twin
from foldline.real2sim.twin.room import fit_room
from foldline.real2sim.twin.shapes import is_another
from foldline.real2sim.twin.summary import commonest, kind_of, objects_account, scene_ranges, unlike_measured
from foldline.real2sim.twin.texture import sharpest
from foldline.reporter import Reporter
from foldline.sim1.cameras import CameraSettings
from foldline.sim1.fingers import finger_sheet
from foldline.sim1.rigs import Rig
from foldline.sim1.rigs.description import base_key
from foldline.sim1.scene import usual_tabletop
from foldline.sim1.tabletop import Tabletop

if TYPE_CHECKING:
    from foldline.real2sim.replay.motion import Motion

MOST_EPISODES = 30
"""Of the fitting episodes. More would add time, and little to the ranges."""

_MOST_TEXTURES = 4
_MEASURED = 0.0101  # m: the widest range that is taken for a measurement
_LEAST_OVERLAP = 0.1  # Of an object with its best replay. Less, and it was a patch of the table.
_USUAL_TASKS = {"towel": "fold_towel", "garment": "fold_shirt", "rope": "straighten_rope"}


@dataclass(kw_only=True)
class Fitted:
    """What a fit adds to a recipe."""

    values: dict[str, Any] = field(default_factory=dict)
    """By dotted key."""
    remarks: dict[str, str] = field(default_factory=dict)
    """By section or key, how well it is known."""
    checks: list[str] = field(default_factory=list)
    twin: Twin = field(default_factory=Twin)
    motions: dict[str, "Motion"] = field(default_factory=dict)
    """By name, the episodes that have been replayed in the material that was settled on."""


def write_twin(
    folder: Path,
    job: Job,
    reference: Reference,
    held: Mapping[str, Any],
    hints: Mapping[str, CameraSettings],
    reporter: Reporter,
) -> Fitted:
    """Fit a twin, and store it in the empty `folder`. With no camera fitted, the result has no remarks.

    Keys that are `held` keep their values. `hints` are cameras that were fitted to marks.
    """
    fitted = _fit(job, reference, held, hints, folder, reporter)
    fitted.twin.save(folder)
    fitted.values["reference.twin"] = str(folder)
    for name in hints.keys() & fitted.twin.unfitted.keys():
        fitted.values |= flattened(hints[name], f"cameras.{name}")
    return fitted


def _fit(
    job: Job,
    reference: Reference,
    held: Mapping[str, Any],
    hints: Mapping[str, CameraSettings],
    folder: Path,
    reporter: Reporter,
) -> Fitted:
    recipe, rig, schema = job.recipe, Rig(job.recipe.rig, job.recipe.setup), reference.dataset.schema
    recorded = list(filter(is_usable, spaced_episodes(reference.fitting, MOST_EPISODES)))
    episodes = list(map(job.joint_map(rig, schema).to_rig, recorded))
    unscaled = normalised(recipe.reference.joints, rig)
    fit = fit_setup(rig, episodes, recipe.cameras or {}, _held(held, recipe, rig), hints, reporter, unscaled)
    fitted = Fitted(
        twin=Twin(unfitted={name: f"{why[0].upper()}{why[1:]}." for name, why in fit.unfitted.items()})
    )
    fitted.checks += [
        f"Camera {name} is not fitted: {why}. Its place is only a guess. Set it, or give --marks."
        for name, why in sorted(fit.unfitted.items())
        if name not in hints
    ]
    if not (adjustment := fit.adjustment):
        return fitted

    within_a_turn(adjustment)
    joint = [episodes[number] for number in fit.episodes]
    cameras = fitted_cameras(adjustment, fit, recipe.cameras or {}, joint, folder)
    _add_setup(fitted, adjustment, fit, cameras, recipe, episodes)
    shape = job.task.shape
    usual = usual_tabletop(shape, recipe.scene, recipe.rope if shape == "rope" else recipe.cloth)
    recipe = with_values(recipe, fitted.values | dict(held))
    rig = Rig(recipe.rig, recipe.setup)
    corrected = list(map(JointMap.build(recipe.reference.joints, schema, rig.joints).to_rig, recorded))
    with reporter.stage("fit episodes") as progress:
        progress(0, len(episodes))
        fits = describe_jointly_fitted(adjustment, fit, episodes, cameras.by_episode, usual, folder)
        twin = fitted.twin.model_copy(update={"episodes": tuple(fits.values())})
        for number, episode in enumerate(corrected):
            if number not in fits:
                fits[number] = fit_episode(
                    twin, rig, recipe.cameras or {}, episode, usual, folder, str(number)
                )
            progress(len(fits), len(episodes))
    fits = with_one_rope(fits)
    stored = tuple(_stored(fits[number], episode, folder) for number, episode in enumerate(recorded))
    fitted.twin = fitted.twin.model_copy(update={"episodes": stored})
    for name in cameras.accounts:
        lags, key = [one.lags[name] for one in stored if name in one.lags], f"sensors.cameras.{name}.latency"
        fitted.values[key] = tuple(np.quantile(lags, (0.1, 0.9)).clip(0, 1).round(3).tolist())
    with reporter.stage("stitch pictures") as progress:
        progress(0, 1)
        _add_pictures(adjustment, joint, cameras, rig, folder, fitted)
        progress(1, 1)
    add_objects(job, rig, list(zip(corrected, stored, strict=True)), held, folder, fitted, reporter)
    return fitted


def _held(held: Mapping[str, Any], recipe: Recipe, rig: Rig) -> Held:
    def keys(section: str) -> frozenset[str]:
        return frozenset(key.removeprefix(f"{section}.") for key in held if key.startswith(f"{section}."))

    bases = [keys(f"setup.{base_key(arm)}") for arm in rig.arms]
    lags = {name: held.get(f"sensors.cameras.{name}.latency") for name in recipe.cameras or {}}
    return Held(
        joints=frozenset(
            rig.joints.index(e.joint) for e in recipe.reference.joints if e.column in keys("reference.joints")
        ),
        bases=frozenset(arm for arm, own in enumerate(bases) if own - {"z"}),
        heights=frozenset(arm for arm, own in enumerate(bases) if "z" in own),
        cameras={name: keys(f"cameras.{name}") for name in recipe.cameras or {}},
        lags={name: float(np.mean(lag)) for name, lag in lags.items() if lag},
        size=(_measured(held, "width"), _measured(held, "length")),
    )


def _measured(held: Mapping[str, Any], side: str) -> float | None:
    """m. A wide range is no measurement, and only says what `generate` draws."""
    value = held.get(f"scene.{side}")
    return float(np.mean(value)) if value and np.ptp(value) <= _MEASURED else None


def _add_setup(
    fitted: Fitted,
    adjustment: Adjustment,
    fit: SetupFit,
    cameras: FittedCameras,
    recipe: Recipe,
    episodes: Sequence[Episode],
) -> None:
    fitted.values |= flattened(fitted_setup(adjustment, fit, episodes), "setup")
    for entry in fitted_joints(recipe.reference.joints, adjustment, fit):
        fitted.values[f"reference.joints.{entry.column}"] = entry.model_dump(mode="json", exclude_none=True)
    for name, camera in cameras.settings.items():
        fitted.values |= flattened(camera, f"cameras.{name}")
    fitted.remarks |= {f"cameras.{name}": account for name, account in cameras.accounts.items()}
    fitted.remarks["reference.joints"] = joints_account(adjustment, fit)
    fitted.remarks["setup"] = bases_account(adjustment, fit)
    fitted.checks += fit.doubts + [
        f"Camera {name} was moved, and one of its places is not fitted: {why}."
        for (name, _), why in fit.faults.items()
        if name in cameras.accounts
    ]
    seen = {
        "grippers": dict(adjustment.grippers),
        "slack_deg": {name: round(value, 2) for name, value in adjustment.slack_deg.items()},
        "size": None if fit.size is None else tuple(fit.size.round(4).tolist()),
        "measured": adjustment.size.measured,
    }
    fitted.twin = fitted.twin.model_copy(update=seen)


def _stored(fit: EpisodeFit, recorded: Episode, folder: Path) -> EpisodeFit:
    """Known by its motion in the dataset's own columns, and with its pictures' paths from `folder`."""

    def portable(camera: CameraSettings) -> CameraSettings:
        path = Path(camera.background)
        within = path.relative_to(folder).as_posix() if path.is_relative_to(folder) else camera.background
        return camera.model_copy(update={"background": within})

    cameras = {name: portable(camera) for name, camera in fit.cameras.items()}
    return fit.model_copy(update={"signature": signature(recorded), "cameras": cameras})


def _add_pictures(
    adjustment: Adjustment,
    joint: Sequence[Episode],
    cameras: FittedCameras,
    rig: Rig,
    folder: Path,
    fitted: Fitted,
) -> None:
    def saved(picture: np.ndarray, name: str) -> str:
        return str(folder / save_picture(picture, folder, name))

    values: dict[str, Any] = {"link_colours": link_colours(adjustment)}
    alike = [
        one for one in fitted.twin.episodes if one.tabletop and not is_another(one.tabletop, fitted.twin.size)
    ]
    if textures := sharpest([folder / one.texture for one in alike if one.texture], _MOST_TEXTURES):
        values |= {"fabric_photos": list(map(str, textures)), "fabric_back": ["same"]}
    if room := fit_room(adjustment, joint, rig.table, cameras.empties):
        values |= {
            "table_photos": [saved(room.table, "table.jpg")],
            "surround_photos": [saved(room.surround, "surround.jpg")],
            "surround_centre": room.centre.tolist(),
            "surround_radius": room.radius,
            "background_colours": [hex_colour(room.surround[::16, ::16].reshape(-1, 3))],
        }
    fitted.values |= {f"look.{key}": value for key, value in values.items()}
    fitted.remarks["look"] = "These pictures and colours are from the video."
    for number, name in enumerate(cameras.settings):
        if sprites := find_fingers(adjustment, name, joint):
            fitted.values[f"cameras.{name}.fingers"] = saved(
                finger_sheet(list(sprites.values())), f"fingers/{number}.jpg"
            )
            fitted.values[f"cameras.{name}.finger_openings"] = list(sprites)


def add_objects(
    job: Job,
    rig: Rig,
    episodes: Sequence[tuple[Episode, EpisodeFit]],
    held: Mapping[str, Any],
    folder: Path,
    fitted: Fitted,
    reporter: Reporter,
) -> None:
    """Adds the object's size, place and material, and the usual task for its kind."""
    from foldline.real2sim.replay.material import fit_material  # It loads the solver.

    found = [one.tabletop for _, one in episodes if one.tabletop]
    if 2 * len(found) < len(episodes) or not found:
        why = Counter(one.notes[-1] for _, one in episodes if not one.tabletop).most_common(1)[0][0]
        _drop_objects(fitted, f"{len(episodes) - len(found)} of {len(episodes)} episodes. {why}")
        return
    tabletops = commonest([one for one in found if not is_another(one, fitted.twin.size)] or found)
    kind, section = kind_of(tabletops[0]), "rope" if tabletops[0].shape == "rope" else "cloth"
    seen = [
        (
            e,
            one.model_copy(
                update={"cameras": {n: c for n, c in one.cameras.items() if n not in fitted.twin.unfitted}}
            ),
        )
        for e, one in episodes
    ]
    fixed = {key.partition(".")[2] for key in held if key.startswith(f"{section}.")}
    fixed |= {"bending", "table_friction"} if "material" in fixed else set()
    with reporter.stage("fit material") as progress:
        material = fit_material(rig, seen, getattr(job.recipe, section), fixed, folder, progress)
    # Masks of a rope seldom overlap. Its replays are held to where it is seen to end.
    if kind != "rope" and material.overlap is not None and material.overlap < _LEAST_OVERLAP:
        why = f"What was taken for one overlaps its own replay by only {material.overlap:.2f}."
        _drop_objects(fitted, f"the episodes that were replayed. {why}")
        return

    odd = [one.name for _, one in episodes if one.tabletop and is_another(one.tabletop, fitted.twin.size)]
    if odd and len(odd) < len(found):
        fitted.checks.append(
            "[scene] leaves out the episodes whose object is unlike the others' towel, or was fitted "
            f"wrongly: {', '.join(odd)}. Look at their replays."
        )
    fitted.values |= {f"scene.{key}": value for key, value in scene_ranges(tabletops).items()}
    fitted.remarks["scene"] = objects_account(tabletops, len(episodes))
    fitted.checks += unlike_measured(tabletops, fitted.twin.measured)
    if kind == "garment":
        fitted.values |= {"cloth.mesh": save_outline(tabletops, folder), "cloth.units": "m", "cloth.up": "z"}
    if kind == "rope":
        diameters = [getattr(tabletop.material, "diameter", 0) for tabletop in tabletops]
        fitted.values["rope.diameter"] = tuple(np.quantile(diameters, (0.25, 0.75)).round(4).tolist())
    for key, remark in material.notes.items():
        fitted.values[f"{section}.{key}"], fitted.remarks[f"{section}.{key}"] = (
            getattr(material.settings, key),
            remark,
        )
    fits = [
        one.model_copy(update={"material": material.own.get(one.name, {})}) for one in fitted.twin.episodes
    ]
    fitted.twin = fitted.twin.model_copy(update={"episodes": tuple(fits)})
    fitted.values["task"] = _USUAL_TASKS[kind]


def _drop_objects(fitted: Fitted, where: str) -> None:
    fitted.checks.append(
        f"There is no cloth or rope in {where} "
        "`replay` draws the arms alone, and `generate` would use the task's own object and script."
    )
    bare = {"tabletop": None, "contacts": (), "texture": ""}
    fits = tuple(one.model_copy(update=bare) for one in fitted.twin.episodes)
    fitted.twin = fitted.twin.model_copy(update={"episodes": fits})
    fitted.values = {key: value for key, value in fitted.values.items() if not key.startswith("look.fabric")}


def save_outline(tabletops: Sequence[Tabletop], folder: Path) -> str:
    """The mesh of the one whose size is most usual."""
    import trimesh

    usual = sorted(tabletops, key=lambda tabletop: tabletop.width * tabletop.length)[len(tabletops) // 2]
    trimesh.Trimesh(usual.mesh.laid_flat((0, 0), 0, 0), usual.mesh.faces, process=False).export(
        folder / "outline.obj"
    )
    return str(folder / "outline.obj")
