"""Draw docs/images/variations.jpg from examples/varied.toml, or time what each variation costs to render.

python -m scripts.draw_variations [--cost]
"""

import argparse
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from foldline.datasets.cameras import feature_key
from foldline.jobs.attempts.render import shots
from foldline.jobs.attempts.simulate import run_attempts
from foldline.jobs.job import Job
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.plan import Plan, plan_attempt
from foldline.sim1.render import Look
from foldline.sim1.rigs import Rig
from foldline.sim1.rollout import Rollout
from foldline.sim1.video import film
from scripts.draw_pictures import IMAGES, labelled

RECIPE = Path(__file__).parents[1] / "examples" / "varied.toml"
COLUMNS, HEIGHT, WIDTH = 5, 126, 168
FIELDS = {
    "lighting": ("light_", "ambient", "fill"),
    "object colour": ("fabric", "pattern_", "weave", "back_colour"),
    "background": ("table", "background", "clutter", "texture_seed"),
    "viewpoint": ("viewpoints",),
}
"""By variation, how the names of its fields in a `Look` begin."""
PLAIN = ("look={}", "cameras.cam_high.supersample=1", "cameras.cam_left_wrist.distortion=[]")
NAMES = ("cam_high", "cam_low", "cam_left_wrist")
COSTS = {
    "defaults": (),
    "fill light": ("look.fill_strength=0.3",),
    "8 things of clutter": ("look.clutter=8",),
    "room": ("look.background=room",),
    "k1 = -0.1": ("look.fixed_cameras.k1=-0.1", "look.wrist_cameras.k1=-0.1"),
    "supersample = 2": tuple(f"cameras.{name}.supersample=2" for name in NAMES),
}


def job_with(*changes: str) -> Job:
    return resolve(read_recipe(RECIPE, changes), None)[0]


def picture(
    job: Job, plan: Plan, look: Look, rollout: Rollout, name: str, *, lifted: bool = True
) -> np.ndarray:
    """One camera's view of the start, or of a moment when the towel is in the air."""
    rig, key, held = Rig(job.recipe.rig), feature_key(name), np.flatnonzero(rollout.holding.any(axis=1))
    shot = shots(job, rig)[key]
    shot = replace(shot, camera=replace(shot.camera, height=HEIGHT, width=WIDTH, supersample=3))
    row = held[int(0.4 * len(held))] if lifted else 0
    return next(film(rig, plan.tabletop, look, rollout, {key: shot}, [row]))[key].rgb


def draw() -> None:
    job = job_with()
    attempts = [run_attempts(job, [index])[0] for index in range(COLUMNS)]
    plan, _, rollout = attempts[0]
    base = plan.look.model_copy(update={"viewpoints": {}})

    def taking(beginnings: tuple[str, ...]) -> Iterable[Look]:
        others = (plan_attempt(job, index).look for index in range(1, COLUMNS + 1))
        return (base.model_copy(update={k: v for k, v in o if k.startswith(beginnings)}) for o in others)

    rows = {"object pose": [picture(job, p, base, r, "cam_high", lifted=False) for p, _, r in attempts]}
    for name in ("lighting", "object colour", "background"):
        camera = "cam_low" if name == "background" else "cam_high"
        rows[name] = [picture(job, plan, look, rollout, camera) for look in taking(FIELDS[name])]
    small = job_with("rig=so101", "scene={}")
    takes = [(job, *attempts[0]), (small, *run_attempts(small, [0])[0])]
    rows["embodiment"] = [
        picture(takes[k % 2][0], takes[k % 2][1], look, takes[k % 2][3], "cam_low")
        for k, look in enumerate(taking(("arm_colour", "finger_colour")))
    ]
    rows["viewpoint"] = [picture(job, plan, look, rollout, "cam_low") for look in taking(FIELDS["viewpoint"])]
    more = job_with("cameras.right.mount=right_wrist", "cameras.side={mount='front', eye=[0.5, 0.6, 0.5]}")
    rows["several views"] = [picture(more, plan, base, rollout, name) for name in (*NAMES, "right", "side")]
    sheet = np.vstack([labelled(frames, name) for name, frames in rows.items()])
    quality = [cv2.IMWRITE_JPEG_QUALITY, 72, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
    cv2.imwrite(str(IMAGES / "variations.jpg"), sheet[..., ::-1], quality)


def cost() -> None:
    """The episodes are filmed in step, so that whatever else the machine does slows them all alike."""
    jobs = {name: job_with(*PLAIN, *changes) for name, changes in COSTS.items()} | {RECIPE.name: job_with()}
    ((plan, _, rollout),), rig = run_attempts(jobs["defaults"], [0]), Rig("aloha")
    next(film(rig, plan.tabletop, plan.look, rollout, shots(jobs["defaults"], rig)))  # It compiles.
    films = {
        name: film(rig, plan.tabletop, plan_attempt(job, 0).look, rollout, shots(job, rig))
        for name, job in jobs.items()
    }
    seconds = dict.fromkeys(films, 0.0)
    for _ in rollout.state:
        for name, frames in films.items():
            start = time.process_time()
            next(frames)
            seconds[name] += time.process_time() - start
    print(f"{len(rollout.state)} frames from {len(NAMES)} cameras. CPU ms a picture, with the set-up:")
    for name, spent in seconds.items():
        each = 1000 * spent / len(rollout.state) / len(NAMES)
        print(f"{name:22} {each:5.1f}  x{spent / seconds['defaults']:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cost", action="store_true")
    cost() if parser.parse_args().cost else draw()
