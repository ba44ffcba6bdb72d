"""Films of arms that sweep the table with no physics."""

from functools import cache

import cv2
import numpy as np

from foldline.jobs.attempts.render import shots
from foldline.jobs.recipes.reader import build_recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.plan import plan_attempt
from foldline.sim1.render import Label
from foldline.sim1.rigs import Rig
from foldline.sim1.rollout import Rollout
from foldline.sim1.video import film

MOUNTS = {"top": "overhead", "front": "front", "wrist": "left_wrist"}
TOP, FRONT, WRIST = KEYS = [f"observation.images.{name}" for name in MOUNTS]
ARMS = {Label.LEFT_ARM, Label.RIGHT_ARM}
rig_named = cache(Rig)


def job_with(*changes):
    cameras = {name: {"mount": mount, "height": 90, "width": 120} for name, mount in MOUNTS.items()}
    fields = {
        "task": "fold_towel",
        "cameras": cameras,
        "craft": {"backend": "none"},
        "cloth": {"vertices": 9},
    }
    return resolve(build_recipe(fields, changes, "mine.toml"), None)[0]


def sweep(rig, tabletop):
    """The arms dip and swing while the towel is dragged 12 cm and turned over."""
    shares, flat = np.linspace(0, 1, 9), tabletop.positions()
    state = np.tile(rig.start, (9, 1))
    for first in (0, len(rig.start) // 2):
        state[:, first] += 1.2 * np.sin(2 * np.pi * shares) * shares
        state[:, first + 1] += np.minimum(2 * shares, 0.65)
    vertices = flat + shares[:, None, None] * (0, 0.12, 0)
    vertices[-1, :, 0] *= -1
    rest = {"holding": np.zeros((9, 2), bool), "still_holding": False, "crossings": 0, "stopped": ""}
    return Rollout(state=state, action=state, vertices=vertices, settled=vertices[-1], **rest)


def filmed(job, plan=None, rows=(0,)):
    plan, rig = plan or plan_attempt(job, 0), rig_named(job.recipe.rig, job.recipe.setup)
    return list(
        film(
            rig,
            plan.tabletop,
            plan.look,
            sweep(rig, plan.tabletop),
            shots(job, rig, plan.camera_group),
            list(rows),
        )
    )


@cache
def frames(*changes, row=0):
    return filmed(job_with(*changes), rows=[row])[0]


def recoloured(before, after, beyond=0, margin=2):
    """The labels whose pixels differ, in pictures of the same geometry. Those on an outline are blends."""
    found = set()
    for key in KEYS:
        np.testing.assert_array_equal(before[key].mask, after[key].mask)
        np.testing.assert_array_equal(before[key].depth, after[key].depth)
        inside = (
            cv2.morphologyEx(before[key].mask, cv2.MORPH_GRADIENT, np.ones((2 * margin + 1,) * 2, np.uint8))
            == 0
        )
        changed = cv2.absdiff(before[key].rgb, after[key].rgb).max(axis=2) > beyond
        found |= set(before[key].mask[inside & changed].tolist())
    return found
