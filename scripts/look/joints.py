"""A network that reads the joint angles from one frame: trained on synthetic video, against on real video.

python -m scripts.look.joints RECIPE DIR --camera NAME [--steps N] [--threads N]

Both are the same network with the same training and image augmentation, and are scored on the real held-out
episodes. The synthetic frames are drawn in the recipe's look and through its sensors, at the fitting
episodes' joint angles with a little added to each. No real frame is among them. DIR keeps the diffusion
model.
"""

import argparse
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

from foldline.craft.backend import Painter, RestyleRequest
from foldline.craft.clip import Clip
from foldline.craft.compute import limited_threads
from foldline.datasets import Episode
from foldline.datasets.cameras import feature_key
from foldline.jobs.attempts.render import shots
from foldline.jobs.job import Job
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.plan import plan_attempt
from foldline.real2sim.reference import Reference
from foldline.real2sim.replay.motion import Motion
from foldline.real2sim.twin.record import Twin
from foldline.sim1.rigs import Rig
from foldline.sim1.sensors import CameraSensor
from foldline.sim1.video import stills
from scripts.look.common import painter, with_interval

SIZE = 96, 72
LOOKS, FRAMES = 60, 40  # Of the synthetic video: episodes' looks, and frames in each
JITTER = np.radians(4)


def small(picture: np.ndarray) -> np.ndarray:
    return cv2.resize(picture, SIZE, interpolation=cv2.INTER_AREA)


def real_frames(episode: Episode, key: str, lag: float) -> tuple[np.ndarray, np.ndarray]:
    """Each is labelled with the joints of the moment that it shows."""
    joints = np.column_stack(
        [np.interp(episode.time - lag, episode.time, column) for column in episode.state.T]
    )
    return np.array([small(frame) for frame in episode.videos[key].frames()])[: len(joints)], joints


def synthetic_frames(
    job: Job, name: str, states: np.ndarray, paint: Painter
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The plain picture, the restyled one, and the joints."""
    rig, rng, key = Rig(job.recipe.rig, job.recipe.setup), np.random.default_rng(0), feature_key(name)
    for plan in (plan_attempt(job, index) for index in range(LOOKS)):
        joints = states[rng.integers(len(states), size=FRAMES)]
        joints[:, rig.arm_joints] += rng.normal(0, JITTER, (FRAMES, len(rig.arm_joints)))
        motion = Motion(time=np.arange(FRAMES, dtype=float), state=joints, tabletop=None, played=None)
        shot, instants = {key: shots(job, rig, plan.camera_group)[key]}, motion.seen(range(FRAMES), 0)
        faults = plan.sensors.cameras[name].model_copy(update={"latency": 0, "dropped": 0, "shutter": 0})
        sensor = CameraSensor(faults, job.schema.fps)
        for frames, state in zip(stills(rig, motion.drawn, plan.look, instants, shot), joints, strict=True):
            frame = painted = frames[key]
            if not plan.look.randomised:
                clip = Clip(rgb=frame.rgb[None], depth=frame.depth[None], mask=frame.mask[None])
                painted = replace(
                    frame, rgb=paint({key: clip}, RestyleRequest(seed=plan.index)).videos[key][0]
                )
            yield small(sensor(frame).rgb), small(sensor(painted).rgb), state


def tensor(pictures: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(pictures).permute(0, 3, 1, 2) / 64 - 2


def augmented(pictures: torch.Tensor) -> torch.Tensor:
    """Shifted by up to a pixel or two, recoloured, and with a small patch covered."""
    count = len(pictures)
    moves = torch.eye(2, 3) + torch.randn(count, 2, 3) * torch.tensor([0.008, 0.008, 0.015])
    grid = functional.affine_grid(moves, list(pictures.shape), align_corners=False)
    moved = functional.grid_sample(pictures, grid, padding_mode="border", align_corners=False)
    for picture, (left, top) in zip(moved, (torch.rand(count, 2) * torch.tensor(SIZE)).int(), strict=True):
        picture[:, top : top + 8, left : left + 8] = torch.randn(3, 1, 1)
    return moved * (1 + 0.1 * torch.randn(count, 3, 1, 1)) + 0.15 * torch.randn(count, 1, 1, 1)


def trained(pictures: np.ndarray, joints: np.ndarray, steps: int) -> nn.Module:
    """It gives radians."""
    torch.manual_seed(0)
    widths = 3, 16, 32, 48, 64
    layers = [
        layer
        for a, b in itertools.pairwise(widths)
        for layer in (nn.Conv2d(a, b, 3, 2, 1), nn.BatchNorm2d(b), nn.ReLU())
    ]
    network = nn.Sequential(
        *layers, nn.Flatten(), nn.LazyLinear(128), nn.ReLU(), nn.Linear(128, joints.shape[1])
    )
    network(tensor(pictures[:2]))
    optimiser, wanted = (
        torch.optim.AdamW(network.parameters(), weight_decay=0.05),
        torch.from_numpy(joints).float(),
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps)
    for _ in range(steps):
        rows = torch.randint(len(pictures), (32,))
        loss = (network(augmented(tensor(pictures[rows.numpy()]))) - wanted[rows]).abs().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return network.eval().requires_grad_(False)


def report(errors: dict[str, Sequence[float]]) -> None:
    print(f"Mean error of the arm's joints in {len(errors['real'])} held-out episodes (95% interval)")
    for kind, own in errors.items():
        both = np.column_stack([own, errors["real"]])
        ratio = with_interval(lambda each: each[:, 0].mean() / each[:, 1].mean(), both, places=2)
        print(
            f"  {kind}: {with_interval(np.mean, np.degrees(own), places=2)} degrees, {ratio} times the real"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--camera", required=True)
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    recipe = read_recipe(options.recipe, ["motion.source=script"])
    options.out.mkdir(parents=True, exist_ok=True)
    reference, rig = Reference.open(recipe.reference.path, recipe.reference), Rig(recipe.rig, recipe.setup)
    job, paint = (
        resolve(recipe, reference, learn=False)[0],
        painter(recipe, options.out / "model", options.threads),
    )
    to_rig, lag = (
        job.joint_map(rig, reference.dataset.schema).to_rig,
        Twin.load(Path(recipe.reference.twin)).lags(),
    )
    real = {
        e.name: real_frames(to_rig(e), feature_key(options.camera), lag[options.camera])
        for e in reference.dataset.episodes
    }
    pictures, states = map(
        np.concatenate, zip(*(real[name] for name in reference.split.fitting), strict=True)
    )
    errors, arm = defaultdict(list), rig.arm_joints
    with limited_threads(options.threads):
        plain, restyled, joints = map(
            np.array, zip(*synthetic_frames(job, options.camera, states, paint), strict=True)
        )
        sets = {
            "real": (pictures, states),
            "synthetic, plain": (plain, joints),
            "synthetic, plain and restyled": (np.concatenate([plain, restyled]), np.tile(joints, (2, 1))),
        }
        for kind, (seen, labels) in sets.items():
            network = trained(seen, labels[:, arm], options.steps)
            for frames, truth in (real[name] for name in reference.split.scoring):
                errors[kind].append(np.abs(network(tensor(frames)).numpy() - truth[:, arm]).mean())
    for _, truth in (real[name] for name in reference.split.scoring):
        errors["the median pose"].append(np.abs(np.median(states, axis=0) - truth)[:, arm].mean())
    report(errors)


if __name__ == "__main__":
    main()
