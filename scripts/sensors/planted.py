"""Faults planted in simulated episodes, and found again after an export and a read-back."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from foldline.datasets import Dataset, open_dataset, write_lerobot
from foldline.jobs.attempts.render import render_episode
from foldline.jobs.attempts.simulate import run_attempts
from foldline.jobs.job import Job
from foldline.jobs.runs.plan import Plan, plan_attempt
from foldline.jobs.scene_fit import find_sensors
from foldline.real2sim.sensors.arms import find_drive
from foldline.real2sim.sensors.video import find_gains, watch
from foldline.sim1.rigs import Rig
from foldline.sim1.rollout import Rollout
from scripts.check_tasks import job_for

CAMERAS = "cameras={top = {height = 96, width = 128}, left_wrist = {height = 96, width = 128}}"
FAULTS = (
    "sensors={command_delay = [0, 0.2], backlash_deg = [0, 1], encoder_step_deg = [0.03, 0.3], "
    "encoder_noise_deg = [0, 0.1], camera = {latency = [0, 0.25], dropped = [0, 0.2], noise = [0, 8], "
    "defocus = [0, 1], exposure = [-0.5, 0.5], white_balance = [-0.3, 0.3], tint = [-0.1, 0.1]}}"
)


def read_back(job: Job, attempts: list[tuple[Plan, Rollout]], scratch: Path) -> Dataset:
    """The attempts as a LeRobot dataset in a new folder in `scratch`."""
    episodes = (render_episode(job, *each, Path(tempfile.mkdtemp(dir=scratch))) for each in attempts)
    folder = Path(tempfile.mkdtemp(dir=scratch), "dataset")
    write_lerobot(folder, job.schema, episodes)
    return open_dataset(str(folder))


def errors(job: Job, plan: Plan, dataset: Dataset) -> Iterator[tuple[str, float]]:
    """Found less planted, for a dataset of one episode. NaN where nothing is found."""
    found = {(f.camera, f.key): np.mean(f.bounds or np.nan) for f in find_sensors(job, dataset)}
    faults, fps = plan.sensors, job.schema.fps
    step, noise = np.degrees([faults.encoder_step[0], faults.encoder_noise[0]])
    yield "command delay, frames", (found[None, "command_delay"] - faults.command_delay) * fps
    yield "encoder step, steps", found[None, "encoder_step_deg"] / step - 1
    yield "encoder noise, degrees", found[None, "encoder_noise_deg"] - noise
    for name, camera in faults.cameras.items():
        yield f"latency of {name}, frames", found[name, "latency"] * fps - round(camera.latency * fps)
        yield "dropped, share", found[name, "dropped"] - camera.dropped
        yield "noise, levels", found[name, "noise"] - camera.noise


def planted(rig: str, fps: int, trials: int, seed: int) -> None:
    """Each trial is one episode with a scene, a look and faults of its own, estimated alone."""
    job = job_for(
        "fold_towel", f"rig={rig}", f"fps={fps}", f"seed={seed}", "cloth.vertices=15", CAMERAS, FAULTS
    )
    arms, table = Rig(rig), defaultdict(list)
    for index in range(trials):
        ((plan, _, rollout),) = run_attempts(job, [index])
        with tempfile.TemporaryDirectory() as scratch:
            dataset = read_back(job, [(plan, rollout)], Path(scratch))
            for name, error in errors(job, plan, dataset):
                table[name].append(error)
            backlash = find_drive(arms, job.joint_map(arms).to_rig(dataset.episodes[0])).backlash_deg
        missed = backlash - np.degrees(plan.sensors.backlash)
        table["backlash of joints that show it, degrees"] += list(missed[np.isfinite(missed)])
    print(f"{rig} at {fps} fps, {trials} simulated episodes")
    for name, values in table.items():
        size = np.abs(values)
        within = f", {(size <= 1).sum()} within one" if name.endswith(("frames", "steps")) else ""
        print(
            f"  {name}: found in {np.isfinite(size).sum()} of {len(size)}{within}; "
            f"bias {np.nanmean(values):+.3f}, median error {np.nanmedian(size):.3f}, "
            f"worst {np.nanmax(size):.3f}",
            flush=True,
        )


def colours(trials: int, seed: int) -> None:
    """Episodes with one look, as one room has, and other scenes and gains."""
    job = job_for("fold_towel", "rig=so101", "fps=10", f"seed={seed}", "cloth.vertices=15", CAMERAS, FAULTS)
    look, results = plan_attempt(job, 0).look, [run_attempts(job, [n])[0] for n in range(trials)]
    attempts = [(plan.model_copy(update={"look": look}), rollout) for plan, _, rollout in results]
    with tempfile.TemporaryDirectory() as scratch:
        episodes = read_back(job, attempts, Path(scratch)).episodes
        for name, key in zip(job.recipe.cameras or {}, job.schema.cameras, strict=True):
            faults = [plan.sensors.cameras[name] for plan, _ in attempts]
            truth = np.array([(each.exposure, each.white_balance, each.tint) for each in faults])
            found = find_gains([watch(episode.videos[key]) for episode in episodes])
            worst = np.abs(found - truth + np.median(truth, axis=0)).max(axis=0).round(3)
            print(f"{name}, {trials} episodes: worst error in exposure, white balance and tint {worst} stops")
