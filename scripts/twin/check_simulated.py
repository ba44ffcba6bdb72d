"""Run `foldline init` on simulated set-ups, and print how far its fits are from the hidden truth.

python -m scripts.twin.check_simulated FOLDER [--count 20] [--together 2] [--keep-fits]

Set-ups that FOLDER has are used again. Each figure is the mean over a set-up's cameras, joints or towels, and
whatever was not fitted is infinitely far out. The exit status is 1 if a median misses its target.
"""

import argparse
import math
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from foldline.datasets import JointMap, open_dataset
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.recipes.recipe import Recipe
from foldline.real2sim.joints.guess import own_columns
from foldline.real2sim.twin.record import Twin
from foldline.sim1.arrays import Floats
from foldline.sim1.cameras import CameraSettings, is_fixed, own_pose
from foldline.sim1.rigs import Rig
from scripts.twin.hidden import KINDS, Size, TrueCamera, Truth, add_size_options, make, size_of

TARGETS = {
    "fixed mm": 15,
    "fixed deg": 1,
    "wrist mm": 15,
    "wrist deg": 1,
    "towel mm": 10,
    "offsets deg": 1,
    "lag frames": 1,
}

Errors = dict[str, list[float]]


def table_frame(fitted: Rig, true: Rig) -> Floats:
    """[4, 4] the fitted table frame in the true one: the turn and shift that bring the bases together.

    Nothing in a recording shows the frame's origin or heading. The table's height does show, and is kept.
    """
    ours, theirs = (np.array([hand.base for hand in rig.hands(true.start)]) for rig in (fitted, true))
    headings = [math.atan2(*(bases[1] - bases[0])[1::-1]) for bases in (ours, theirs)]
    frame = np.eye(4)
    frame[:3, :3] = Rotation.from_euler("z", headings[1] - headings[0]).as_matrix()
    frame[:2, 3] = (theirs.mean(axis=0) - frame[:3, :3] @ ours.mean(axis=0))[:2]
    return frame


def _in_hand(rig: Rig, mount: str, pose: Floats) -> Floats:
    hand = rig.hands(rig.start)[mount.startswith("right")]
    return np.linalg.solve(hand.pinch_in_world, rig.pose(rig.start).camera_in_world[mount] @ pose)


def camera_error(found: CameraSettings, fitted: Rig, camera: TrueCamera, true: Rig) -> tuple[float, float]:
    """In mm and degrees. A wrist camera is compared in its hand's frame."""
    mount, pose = found.mount or "", np.array(camera.pose)
    if camera.mount != (None if is_fixed(mount, fitted) else mount):
        return math.inf, math.inf
    own = own_pose("", found, fitted)
    if camera.mount:
        own, pose = _in_hand(fitted, mount, own), _in_hand(true, mount, pose)
    else:
        own = table_frame(fitted, true) @ own
    turn = Rotation.from_matrix(own[:3, :3].T @ pose[:3, :3]).magnitude()
    return 1000 * math.dist(own[:3, 3], pose[:3, 3]), math.degrees(turn)


def offset_errors(recipe: Recipe, truth: Truth, dataset_path: Path) -> Floats:
    """[arm joints] degrees. A first joint's zero cannot be told from its base's yaw, so their sum counts."""
    dataset, fitted, true = open_dataset(dataset_path), recipe.bare_rig(), _true_rig(truth)
    recorded = dataset.episodes[0].state
    ours = JointMap.build(recipe.reference.joints or own_columns(fitted), dataset.schema, fitted.joints)
    theirs = JointMap.build(own_columns(true), dataset.schema, true.joints)
    errors = np.degrees(ours.state.to_rig(recorded) - theirs.state.to_rig(recorded))[:, true.arm_joints]
    errors += list(truth.offsets_deg.values())
    frame = table_frame(fitted, true)
    for number, key in enumerate(("left_base", "right_base")):
        first = number * len(true.description.joints)
        yaw = getattr(fitted.setup, key).yaw_deg - getattr(true.setup, key).yaw_deg
        yaw += math.degrees(math.atan2(frame[1, 0], frame[0, 0]))
        joint = true.model.joint(true.joints[true.arm_joints[first]])
        upwards = true.pose(true.start).link_in_world[joint.bodyid[0], 2, :3] @ joint.axis
        errors[:, first] += np.sign(upwards) * yaw
    return np.asarray(np.abs((errors + 180) % 360 - 180).mean(axis=0))


def _true_rig(truth: Truth) -> Rig:
    return Rig(truth.rig, truth.setup.model_copy(update={"meshes": None}))


def errors_of(recipe: Recipe | None, truth: Truth, dataset: Path) -> Errors:
    """Every error of one fit, under the keys of `TARGETS`. A fit that failed has no recipe."""
    errors: Errors = {key: [] for key in TARGETS}
    usable = recipe if recipe and recipe.reference.twin and recipe.rig == truth.rig else None
    twin = Twin.load(Path(usable.reference.twin)) if usable else Twin()
    for name, camera in truth.cameras.items():
        kind, lost = "wrist" if camera.mount else "fixed", name in twin.unfitted
        places = [fit.cameras[name] for fit in twin.episodes if name in fit.cameras and not lost]
        found = [camera_error(one, usable.bare_rig(), camera, _true_rig(truth)) for one in places if usable]
        distance, angle = np.mean(found, axis=0) if found else (math.inf, math.inf)
        lags = [fit.lags.get(name, math.inf) * truth.fps - camera.lag_frames for fit in twin.episodes]
        errors[f"{kind} mm"].append(distance)
        errors[f"{kind} deg"].append(angle)
        errors["lag frames"].append(np.abs(lags).mean() if lags and not lost else math.inf)
    for fit in twin.episodes:
        sides = np.sort(fit.tabletop.size) if fit.tabletop else np.full(2, np.inf)
        errors["towel mm"] += (
            1000 * abs(sides - np.sort(truth.episodes[int(fit.name)].tabletop.size))
        ).tolist()
    errors["towel mm"] = errors["towel mm"] or [math.inf]
    errors["offsets deg"] = offset_errors(usable, truth, dataset).tolist() if usable else [math.inf]
    return errors


def in_range(recipe: Recipe, truth: Truth) -> dict[str, bool]:
    """Whether each of the recipe's ranges holds the true value. Only bending over density can be seen."""
    cloth, true = recipe.cloth.filled(), truth.episodes[0].tabletop.material
    values = {
        "bending": true.bending / true.density * cloth.middle().density,
        "table_friction": true.table_friction,
    }
    return {key: getattr(cloth, key)[0] <= value <= getattr(cloth, key)[1] for key, value in values.items()}


def check(seed: int, folder: Path, size: Size, keep: bool) -> tuple[Truth, Errors, dict[str, bool]]:
    """Make one set-up, fit it and score the fit. `init` prints to `fit/log.txt` in the set-up's folder."""
    truth, dataset, fit = (
        make(folder / str(seed), seed, size),
        *(folder / str(seed) / n for n in ("dataset", "fit")),
    )
    recipe = fit / "recipe.toml"
    if not (keep and fit.exists()):
        shutil.rmtree(fit, ignore_errors=True)
        fit.mkdir()
        with (fit / "log.txt").open("w") as log:
            command = [sys.executable, "-m", "foldline", "init", recipe, "--reference", dataset]
            subprocess.run(command, stdout=log, stderr=log, check=False)
    found = read_recipe(recipe) if recipe.exists() else None
    return truth, errors_of(found, truth, dataset), in_range(found, truth) if found else {}


def _line(label: str, figures: dict[str, float]) -> str:
    return f"{label:<22}" + "".join(f"{figures[k]:13.2f}" if k in figures else f"{'-':>13}" for k in TARGETS)


def _medians(results: list[Errors]) -> dict[str, float]:
    means = {key: [np.mean(errors[key]) for errors in results if errors[key]] for key in TARGETS}
    return {key: float(np.median(values)) for key, values in means.items() if values}


def main() -> None:
    """Print a line for each set-up, then the medians and the worst single errors."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--seeds", type=int, nargs="+", help="In place of the first COUNT.")
    parser.add_argument("--together", type=int, default=1, help="Set-ups at a time.")
    parser.add_argument("--keep-fits", action="store_true", help="Score the fits that are there again.")
    add_size_options(parser)
    options = parser.parse_args()
    one = partial(check, folder=options.folder, size=size_of(options), keep=options.keep_fits)
    print(f"{'':<22}" + "".join(f"{key:>13}" for key in TARGETS))
    results: list[tuple[str, Errors]] = []
    held = Counter[str]()
    with ProcessPoolExecutor(options.together, get_context("spawn")) as pool:
        for truth, errors, ranges in pool.map(one, options.seeds or range(options.count)):
            held.update(key for key, holds in ranges.items() if holds)
            results.append((truth.kind, errors))
            print(_line(f"{truth.seed} {truth.rig} {truth.kind}", _medians([errors])), flush=True)
    print()
    for kind in KINDS:
        print(_line(f"Median, {kind}", _medians([errors for own, errors in results if own == kind])))
    medians = _medians([errors for _, errors in results])
    print(_line(f"Median of {len(results)}", medians))
    print(_line("Target", dict(TARGETS)))
    print(
        _line("Worst of any", {key: max(e for _, errors in results for e in errors[key]) for key in medians})
    )
    for key in ("bending", "table_friction"):
        print(f"The range of cloth.{key} holds the truth in {held[key]} of {len(results)}.")
    sys.exit(any(medians[key] > TARGETS[key] for key in medians))


if __name__ == "__main__":
    main()
