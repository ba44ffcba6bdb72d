"""Trying a GPU against a core, on one quick fold that is simulated and drawn, before a job depends on it."""

import hashlib
import os
import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from foldline import __version__
from foldline.sim1.demonstrator import demonstrating
from foldline.sim1.devices import Verdict
from foldline.sim1.motion.settings import MotionSettings
from foldline.sim1.mpm.solver import Solver
from foldline.sim1.render import Camera
from foldline.sim1.render.look import draw_look
from foldline.sim1.render.look_settings import LookSettings
from foldline.sim1.rigs import Rig
from foldline.sim1.rollout import Rollout
from foldline.sim1.runtime import cache_folder, running_device
from foldline.sim1.simulator import Simulator, run_together
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.tasks import load_task
from foldline.sim1.video import Shot, film
from foldline.storage import atomic

JOINT_TOLERANCE = 2e-3  # rad, or of a gripper's travel
CLOTH_TOLERANCE = 5e-3  # m between the same vertices, as the mean over any frame
PICTURE_TOLERANCE = 2.0  # Levels of 255, as the mean over any picture

_FPS, _DRAWN = 30, slice(None, None, 4)
_SHOTS = {
    mount: Shot(mount=mount, camera=Camera(height=240, width=320, fovy_deg=58))
    for mount in ("overhead", "left_wrist")
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Fold:
    """The fold as a core made it."""

    tabletop: Tabletop
    rollout: Rollout
    seconds: float
    pictures: NDArray[np.uint8]
    """[frames, cameras, H, W, 3]."""
    drawing_seconds: float


def fold_on(solver: Solver) -> Fold:
    """In the first world of a CPU's solver."""
    vertices = 25 if solver.state.max_vertices >= 25**2 else 11
    rig, tabletop = Rig("aloha"), Tabletop(width=0.3, length=0.3, vertices=vertices)
    script, motion = load_task("fold_towel").script, MotionSettings(duration=(3, 3))
    rng = np.random.default_rng(0)
    assert script
    course = demonstrating(script, Simulator(rig), tabletop, rig.start, motion, _FPS, rng)
    actions = run_together(solver, {0: course})[0][0].action
    (rollout,), seconds = _folded(solver, 1, tabletop, actions)
    pictures, drawing = _drawn(tabletop, rollout)
    return Fold(
        tabletop=tabletop, rollout=rollout, seconds=seconds, pictures=pictures, drawing_seconds=drawing
    )


def earlier_verdict(solver: Solver) -> Verdict | None:
    """For a solver of this size on this machine's device, if it has been tried."""
    with suppress(OSError, ValidationError):
        return Verdict.model_validate_json(_verdict_file(solver).read_bytes())
    return None


def judge_device(solver: Solver, fold: Fold) -> Verdict:
    """Make the same fold in every world of `solver`, and draw the core's. The verdict is kept."""
    rollouts, seconds = _folded(solver, solver.worlds, fold.tabletop, fold.rollout.action)
    pictures, drawing = _drawn(fold.tabletop, fold.rollout)
    apart = np.abs(pictures.astype(np.int16) - fold.pictures).mean(axis=(2, 3, 4))
    verdict = Verdict(
        disagreement=next(filter(None, (disagreement(rollout, fold.rollout) for rollout in rollouts)), ""),
        speed=solver.worlds * fold.seconds / seconds,
        draws_alike=apart.max() <= PICTURE_TOLERANCE,
        drawing_speed=fold.drawing_seconds / drawing,
        file=str(path := _verdict_file(solver)),
    )
    with suppress(OSError):  # Without a cache, it is only tried again.
        path.parent.mkdir(parents=True, exist_ok=True)
        atomic.write_text(path, verdict.model_dump_json(indent=2) + "\n")
    return verdict


def disagreement(rollout: Rollout, expected: Rollout) -> str:
    """The first way in which a rollout of the same actions is beyond the tolerances, or nothing."""
    if rollout.stopped or rollout.crossings > expected.crossings:
        return f"its cloth {f'was {rollout.stopped}' if rollout.stopped else 'passed through itself'}"
    if not (joints := np.abs(rollout.state - expected.state).max()) <= JOINT_TOLERANCE:
        return f"its joints were {joints:.2g} rad from the CPU's"
    cloth = np.linalg.norm(rollout.vertices - expected.vertices, axis=2).mean(axis=1).max()
    if not cloth <= CLOTH_TOLERANCE:
        return f"its cloth was {1000 * cloth:.2g} mm from the CPU's"
    return ""


def _folded(
    solver: Solver, worlds: int, tabletop: Tabletop, actions: NDArray[np.float32]
) -> tuple[list[Rollout], float]:
    rig = Rig("aloha")
    simulators = {world: Simulator(rig) for world in range(worlds)}
    run_together(solver, {world: one.resetting(tabletop, rig.start) for world, one in simulators.items()})
    began = time.monotonic()
    found = run_together(
        solver, {world: one.performing([actions], _FPS) for world, one in simulators.items()}
    )
    return list(found.values()), time.monotonic() - began


def _drawn(tabletop: Tabletop, rollout: Rollout) -> tuple[NDArray[np.uint8], float]:
    rig, look = Rig("aloha"), draw_look(LookSettings(), np.random.default_rng(0))
    for _ in range(2):  # The first time compiles.
        began = time.monotonic()
        frames = film(rig, tabletop, look, rollout, _SHOTS, _DRAWN)
        pictures = np.array([[frame.rgb for frame in row.values()] for row in frames])
    return pictures, time.monotonic() - began


def _verdict_file(solver: Solver) -> Path:
    driver = Path("/proc/driver/nvidia")
    facts = [
        path.read_text() for path in sorted([*driver.glob("version"), *driver.glob("gpus/*/information")])
    ]
    which = os.environ.get("CUDA_VISIBLE_DEVICES")
    key = repr((__version__, socket.gethostname(), facts, which, solver.worlds, solver.state.max_vertices))
    return (
        cache_folder() / "trials" / f"{running_device()}-{hashlib.sha256(key.encode()).hexdigest()[:12]}.json"
    )
