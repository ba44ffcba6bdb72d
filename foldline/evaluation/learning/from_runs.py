"""Training a policy or an information state on a run, and writing that state beside a dataset."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from foldline.cluster.session import local_cores
from foldline.craft.learning.folder import CARD, check_replaceable
from foldline.craft.learning.frames import View, read_frames, view_of
from foldline.datasets import Episode, Schema, open_dataset
from foldline.datasets.arrays import ArrayFile, write_arrays
from foldline.datasets.cameras import feature_key
from foldline.errors import BadInput
from foldline.evaluation.envs import TaskEnv
from foldline.evaluation.learning.chunks import CHUNK
from foldline.evaluation.learning.experience import Experience, experience_of, experiences
from foldline.evaluation.learning.image_policy import (
    ImageActor,
    ImagePolicy,
    ImagePolicyCard,
)
from foldline.evaluation.learning.image_training import Footage, train_image_policy
from foldline.evaluation.learning.locators import Calibration
from foldline.evaluation.learning.policy import Policy, train_policy
from foldline.evaluation.learning.state import StateEncoder, train_encoder
from foldline.evaluation.play import Actor
from foldline.jobs.attempts.render import shots
from foldline.jobs.exporting.report import read_weights
from foldline.jobs.job import Job
from foldline.jobs.runs.access import job_of
from foldline.jobs.runs.attempt import load_attempt
from foldline.jobs.runs.run import Run
from foldline.real2sim.joints.guess import own_columns
from foldline.real2sim.reference import Reference
from foldline.reporter import Reporter
from foldline.sim1.cameras import intrinsics, is_fixed, own_pose
from foldline.sim1.render import Camera
from foldline.sim1.rigs import Rig
from foldline.storage import manifest
from foldline.storage.files import read_json
from foldline.storage.output import is_free

SIDE_ARRAY = "information_state"
MOST_FOOTAGE = 8 * 10**9  # Bytes


def policy_from(
    folder: Path, out: Path, *, mix: str | None, state: Path | None, steps: int, seed: int, reporter: Reporter
) -> Policy:
    """Train on a run's dataset, with half of each batch from `mix` if that is given, and save the policy."""
    check_replaceable(out, "policy")
    job, encoder = job_of(run := _finished(folder)), StateEncoder.load(state) if state else None
    if encoder:
        require_alike(job.schema, str(folder), encoder.card.state_names, encoder.card.fps, str(state))
    parts = [_read(source, job.schema, run) for source in (str(run.dataset), mix) if source]
    with reporter.stage("train") as progress:
        policy = train_policy(job, parts, encoder, steps=steps, seed=seed, progress=progress)
    policy.save(out)
    return policy


def image_policy_from(folder: Path, out: Path, *, steps: int, seed: int, reporter: Reporter) -> ImagePolicy:
    """Train on a run's video and joints, with its report's weights, and save the policy."""
    check_replaceable(out, "policy")
    job, episodes = job_of(run := _finished(folder)), open_dataset(run.dataset).episodes
    if not job.schema.cameras:
        raise BadInput(f"{folder}: this run has no video. Leave out --pictures, or give a run with cameras.")
    weights = read_weights(run.report, len(episodes))
    data = footage_of(job, episodes, reporter, run)
    with reporter.stage("train") as progress:
        policy = train_image_policy(
            *data, weights, steps=steps, seed=seed, threads=local_cores(), progress=progress
        )
    policy.save(out)
    return policy


def footage_of(
    job: Job, episodes: Sequence[Episode], reporter: Reporter, run: Run | None = None
) -> tuple[ImagePolicyCard, Rig, list[Footage]]:
    """An image policy's card and rig for the job, and `episodes` as it reads them. `run` made them."""
    rig, footage = Rig(job.recipe.rig, job.recipe.setup), []
    views = _views(job, rig)
    rows, pixels = sum(map(len, episodes)), sum(view.height * view.width for view in views.values())
    if 3 * rows * pixels > MOST_FOOTAGE:
        raise BadInput(
            f"The small image policy holds its frames in memory, and takes {MOST_FOOTAGE // (3 * pixels):,} "
            f"of them, not {rows:,}. Give fewer episodes, or train a larger policy with LeRobot."
        )
    card, columns = card_of(job, rig, views), job.joint_map(rig)

    def read(episode: Episode) -> Footage:
        own = columns.to_rig(episode)
        frames = read_frames(episode.videos, views)
        cameras = _fixed_cameras(job, rig, card, run, episode) if run else {}
        return Footage(state=own.state, action=own.action, frames=frames, cameras=cameras)

    with reporter.stage("read") as progress, ThreadPoolExecutor(local_cores()) as threads:
        for one in threads.map(read, episodes):
            footage.append(one)
            progress(len(footage), len(episodes))
    return card, rig, footage


def card_of(job: Job, rig: Rig, views: dict[str, View]) -> ImagePolicyCard:
    """That of an image policy for the job's robot."""
    calibrations, mounts = {}, rig.pose(rig.start).camera_in_world
    for name, camera in (job.recipe.cameras or {}).items():
        view, arm, pose = views[key := feature_key(name)], None, own_pose(name, camera, rig)
        if not view.fixed and camera.mount:
            arm = rig.arms.index(camera.mount.removesuffix("_wrist"))
            pose = np.linalg.solve(rig.pinch_poses([rig.start])[0, arm], mounts[camera.mount]) @ pose
        focal = _focal(intrinsics(camera, job.schema.cameras[key], rig), view)
        latency = float(np.mean(job.recipe.sensors.of_camera(name).latency or 0))
        calibrations[key] = Calibration(arm=arm, pose=pose.ravel().tolist(), focal=focal, latency=latency)
    return ImagePolicyCard(
        state_names=job.schema.state_names,
        fps=job.schema.fps,
        chunk=round(CHUNK * job.schema.fps),
        views=views,
        calibrations=calibrations,
        bases=rig.bases,
        joints=tuple(job.recipe.reference.joints or own_columns(rig)),
        derived=job.recipe.reference.derived,
    )


def _fixed_cameras(
    job: Job, rig: Rig, card: ImagePolicyCard, run: Run, episode: Episode
) -> dict[str, Calibration]:
    """As they filmed one of the run's episodes: at one of their places, and moved by its look."""
    plan = load_attempt(run.attempt(int(episode.provenance["attempt"]))).plan
    look = plan.usual_look if plan.usual_look and episode.provenance["style"] == "restyled" else plan.look
    taken = {key: shot.varied(look, key) for key, shot in shots(job, rig, plan.camera_group).items()}
    return {
        key: Calibration(
            pose=shot.pose.ravel().tolist(),
            focal=_focal(shot.camera, card.views[key]),
            latency=card.calibrations[key].latency,
        )
        for key, shot in taken.items()
        if shot.mount is None
    }


def _focal(lens: Camera, view: View) -> list[float]:
    return list(2 * lens.focals / (lens.width, -lens.height * view.width / view.height))


def _views(job: Job, rig: Rig) -> dict[str, View]:
    fixed = {feature_key(n): is_fixed(one.mount or "", rig) for n, one in (job.recipe.cameras or {}).items()}
    return {key: view_of(one.height, one.width, fixed[key]) for key, one in job.schema.cameras.items()}


def load_actor(folder: Path, env: TaskEnv) -> Actor:
    """Either kind of policy that Foldline trains, if it suits `env`."""
    policy = ImagePolicy.load(folder) if "views" in read_json(folder / CARD) else Policy.load(folder)
    require_alike(env.job.schema, "The environment", policy.card.state_names, policy.card.fps, str(folder))
    if isinstance(policy, Policy):
        return policy.actor(env.rig, env.joint_map)
    if missing := policy.card.views.keys() - env.job.schema.cameras.keys():
        raise BadInput(
            f"{folder}: this policy sees {min(missing)}, and the environment has no such camera. "
            "Give the run or the recipe that made its training data."
        )
    return ImageActor(policy, env.rig, env.job.schema)


def encoder_from(
    folder: Path, out: Path, *, reference: str | None, steps: int, seed: int, reporter: Reporter
) -> StateEncoder:
    """Train on a run, aligned to `reference` or else to the fitting part of the run's own, and save it."""
    check_replaceable(out, "state")
    dataset, settings = open_dataset((run := _finished(folder)).dataset), run.recipe().reference
    synthetic, real = experiences(dataset, run.name, run), []
    if reference:
        real = _read(reference, dataset.schema, run)
    elif settings.path:
        real = experiences(Reference.open(settings.path, settings, run.record().split).fitting, settings.path)
    else:
        reporter.note("The run has no reference and none is given, so the state is aligned to nothing.")
    with reporter.stage("train") as progress:
        encoder = train_encoder(dataset.schema, synthetic, real, steps=steps, seed=seed, progress=progress)
    encoder.save(out)
    return encoder


def export_state(model: Path, source: str, out: Path) -> int:
    """Write `out/episode_NNNNNN.npz` for each of a dataset's episodes, and give their number."""
    encoder, dataset = StateEncoder.load(model), open_dataset(source, videos=False)
    require_alike(dataset.schema, source, encoder.card.state_names, encoder.card.fps, str(model))
    if out.resolve().is_relative_to(Path(source).resolve()):
        raise BadInput(f"{out}: this lies in {source}, and inputs are never changed. Choose another folder.")
    if not is_free(out) and not (out.is_dir() and all(map(_is_exported, out.iterdir()))):
        raise BadInput(
            f"{out}: this holds something other than exported states. Choose a new or empty folder."
        )
    with manifest.new_folder(out) as scratch:
        for number, episode in enumerate(dataset.episodes):
            index = int(episode.name) if episode.name.isdecimal() else number
            values = encoder.encode(experience_of(episode, source))
            write_arrays(scratch / f"episode_{index:06d}.npz", {SIDE_ARRAY: values})
    return len(dataset.episodes)


def require_alike(schema: Schema, known_as: str, columns: tuple[str, ...], fps: float, other: str) -> None:
    """Refuse data or an environment whose columns or frame rate are not those of `other`."""
    if schema.state_names != columns:
        raise BadInput(
            f"{known_as} has the columns {', '.join(schema.state_names)}, and {other} has "
            f"{', '.join(columns)}. Give two that are of the same robot."
        )
    if round(schema.fps) != round(fps):
        raise BadInput(
            f"{known_as} runs at {schema.fps:g} fps, and {other} at {fps:g}. Give the recipe that fps."
        )


def _finished(folder: Path) -> Run:
    if not (run := Run(folder.expanduser())).exists() or not run.dataset.exists():
        raise BadInput(f"{folder}: this is not a finished run. Give a folder that `foldline generate` wrote.")
    return run


def _read(source: str, like: Schema, run: Run) -> list[Experience]:
    dataset = open_dataset(source, videos=False)
    require_alike(dataset.schema, source, like.state_names, like.fps, run.name)
    return experiences(dataset, source)


def _is_exported(path: Path) -> bool:
    return not manifest.counts(path.name) or (
        path.match("episode_*.npz") and list(ArrayFile(path)) == [SIDE_ARRAY]
    )
