"""Simulate episodes in set-ups whose truth is hidden, and hand each over as a bare LeRobot dataset.

python -m scripts.twin.hidden FOLDER [--seeds 0 1 2] [--episodes 4] [--height 240] [--fps 15] [--meshes]
    [--task fold_towel]

Each seed gives FOLDER/SEED/dataset and FOLDER/SEED/truth.json. The seed decides the rig and the kind of
cameras, so that any six in a row cover them all.
"""

import argparse
import itertools
import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields, replace
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from foldline.datasets import CameraFormat, Episode, VideoFile, write_lerobot
from foldline.datasets.cameras import feature_key
from foldline.datasets.lerobot.writer import MODALITY
from foldline.datasets.lerobot.writing.v21 import EPISODES
from foldline.datasets.video import video_writer
from foldline.jobs.attempts.simulate import run_attempts
from foldline.jobs.job import Job
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.attempt import motion_episode
from foldline.jobs.runs.plan import Plan, plan_attempt
from foldline.settings import Settings
from foldline.sim1.arrays import Floats
from foldline.sim1.objects.material import Fabric
from foldline.sim1.render import Camera, Frame, Look, look_at
from foldline.sim1.rigs import Rig, Setup
from foldline.sim1.rollout import Rollout
from foldline.sim1.sensors import CameraSensor
from foldline.sim1.sensors.faults import CameraFaults
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.video import Shot, film
from foldline.storage import atomic, manifest

RIGS = ("so101", "aloha")
KINDS = {
    "fixed": (None,),
    "wrists": ("left_wrist", "right_wrist"),
    "both": (None, "left_wrist", "right_wrist"),
}
TRUTH = "truth.json"
MOST_OFFSET_DEG, MOST_LAG = 5.0, 4
_OVERSAMPLING = 1.4  # A real sensor averages over each pixel.
_VERTICES = 17
_MOST_FAILURES = 10  # In a row


class TrueCamera(Settings):
    """One camera. A point at (x, y, -z) in its frame is seen at (cx + fx x / z, cy - fy y / z)."""

    mount: str | None
    """None if it is fixed."""
    pose: tuple[tuple[float, ...], ...]
    """[4, 4] in the table frame, or in the frame of the rig's own wrist camera."""
    height: int
    width: int
    fx: float
    fy: float
    cx: float
    cy: float
    lag_frames: int

    def pinhole(self) -> Camera:
        """A finer camera with square pixels and a central axis, which sees all that this one does."""
        focal = _OVERSAMPLING * min(self.fx, self.fy)
        across, down = (
            2 * int(np.ceil(focal * (max(centre, size - 1 - centre) + 1) / own))
            for centre, size, own in ((self.cx, self.width, self.fx), (self.cy, self.height, self.fy))
        )
        return Camera(height=down, width=across, fovy_deg=2 * np.degrees(np.arctan(down / 2 / focal)))

    def resampled(self, picture: NDArray[np.uint8], how: int = cv2.INTER_LINEAR) -> NDArray[np.uint8]:
        """Its own picture, from the pinhole's. Done here, so that it checks the project's own lenses."""
        fine = self.pinhole()
        scale = np.array([self.fx, self.fy]) / fine.focal
        warp = np.column_stack([np.diag(scale), (self.cx, self.cy) - scale * fine.middle])
        return np.asarray(cv2.warpAffine(picture, warp, (self.width, self.height), flags=how), np.uint8)


class TrueEpisode(Settings):
    """One demonstration."""

    tabletop: Tabletop
    grasps: tuple[tuple[int, int], ...]
    """For each arm, the first and the last row in which it holds the object."""


class Truth(Settings):
    """The contents of `truth.json`."""

    seed: int
    rig: str
    kind: str
    fps: int
    setup: Setup
    offsets_deg: dict[str, float]
    """By joint: what is recorded, less the true angle."""
    cameras: dict[str, TrueCamera]
    episodes: tuple[TrueEpisode, ...]


@dataclass(frozen=True, kw_only=True)
class Size:
    """How much is recorded."""

    episodes: int = 4
    height: int = 240
    fps: int = 15
    meshes: bool = False
    """Whether the arms are drawn with their published meshes."""
    task: str = "fold_towel"


def make(folder: Path, seed: int, size: Size) -> Truth:
    """Write one set-up's dataset and truth in `folder`, unless they are there."""
    if (folder / TRUTH).is_file():
        return Truth.model_validate_json((folder / TRUTH).read_text())
    rng, kind = np.random.default_rng([seed, 18]), list(KINDS)[seed % len(KINDS)]
    job = resolve(draw_room(RIGS[seed % len(RIGS)], seed, size, rng), None)[0]
    rig = Rig(job.recipe.rig, job.recipe.setup)
    offsets = rng.uniform(-MOST_OFFSET_DEG, MOST_OFFSET_DEG, len(rig.joints))
    offsets[list(rig.grippers)] = 0
    mounts = [KINDS[kind][k] for k in rng.permutation(len(KINDS[kind]))]
    cameras = {f"cam{k}": draw_camera(rig, mount, size.height, rng) for k, mount in enumerate(mounts)}
    faults = {name: draw_faults(camera, size.fps, rng) for name, camera in cameras.items()}
    takes, folds = [], []
    for plan, rollout in itertools.islice(_folds(job), size.episodes):
        sensors = plan.sensors.model_copy(update={"encoder_offset": tuple(np.radians(offsets))})
        takes.append((plan.model_copy(update={"sensors": sensors}), rollout))
        held = [np.flatnonzero(arm)[[0, -1]].tolist() for arm in rollout.holding.T if arm.any()]
        folds.append(TrueEpisode(tabletop=plan.tabletop, grasps=held))
    with atomic.new_folder(folder) as out:
        write_bare(
            out / "dataset", job, takes, f"{size.task.replace('_', ' ').capitalize()}.", cameras, faults
        )
        truth = Truth(
            seed=seed,
            rig=job.recipe.rig,
            kind=kind,
            fps=size.fps,
            setup=job.recipe.setup,
            offsets_deg={rig.joints[k]: offsets[k] for k in rig.arm_joints},
            cameras=cameras,
            episodes=folds,
        )
        (out / TRUTH).write_text(truth.model_dump_json(indent=1))
    return truth


def write_bare(
    dataset: Path,
    job: Job,
    takes: Sequence[tuple[Plan, Rollout]],
    instruction: str,
    cameras: dict[str, TrueCamera],
    faults: dict[str, CameraFaults],
) -> None:
    """Film the `takes` in the job's first look, and write only their joints and video."""
    rig, look, fps = Rig(job.recipe.rig, job.recipe.setup), plan_attempt(job, 0).look, job.schema.fps
    formats = {feature_key(n): CameraFormat(height=c.height, width=c.width) for n, c in cameras.items()}
    episodes = []
    with tempfile.TemporaryDirectory() as scratch:
        for plan, rollout in takes:
            motion = motion_episode(plan, rollout, fps)
            bare = Episode(
                name=motion.name,
                task=instruction,
                time=motion.time,
                state=motion.state,
                action=motion.action,
                videos=film_videos(rig, plan, look, rollout, cameras, faults, round(fps), Path(scratch)),
            )
            episodes.append(job.joint_map(rig).to_dataset(bare))
        write_lerobot(dataset, replace(job.schema, cameras=formats), episodes, version="v2.1")
    strip(dataset)


def draw_room(name: str, seed: int, size: Size, rng: np.random.Generator) -> Recipe:
    """One towel on one table, between bases that are not where the rig usually has them."""
    usual = Rig(name)
    setup: dict[str, object] = {"meshes": "menagerie" if size.meshes else None}
    for key in ("left_base", "right_base"):
        base = getattr(usual.setup, key)
        moves = rng.uniform((-0.03, -0.03, 0, -5), (0.03, 0.03, 0.015, 5))
        setup[key] = {k: getattr(base, k) + m for k, m in zip(("x", "y", "z", "yaw_deg"), moves, strict=True)}
    width, length = rng.uniform(*usual.description.workspace.size, 2).round(4)
    cloth = {
        "vertices": _VERTICES,
        **{key: getattr(Fabric(), key) for key in ("density", "weft", "warp", "shear")},
        "bending": float(np.exp(rng.uniform(np.log(2e-6), np.log(3e-5)))),
        "table_friction": rng.uniform(0.35, 0.8),
    }
    towel = {"scene": {"width": width, "length": length}, "cloth": cloth}
    return Recipe.model_validate(
        {
            "task": size.task,
            "rig": name,
            "seed": seed,
            "fps": size.fps,
            "setup": setup,
            "cameras": {},
            **(towel if size.task == Size.task else {}),
            "motion": {"start_spread_deg": (2, 8)} | ({"duration": (5, 7)} if size.task == Size.task else {}),
            "look": {
                "table": ("wood", "laminate", "stone", "planks", "marble", "tiles", "mat"),
                "background": ("plain", "room", "curtain", "bricks"),
                "weave": ("fine", "canvas", "terry", "waffle"),
            },
            "sensors": {"encoder_step_deg": 0.0879, "encoder_noise_deg": 0.03},
            "craft": {"backend": "none"},
        }
    )


def _folds(job: Job) -> Iterator[tuple[Plan, Rollout]]:
    """The attempts that someone would have kept."""
    failures = 0
    for index in itertools.count():
        [(plan, rejected, rollout)] = run_attempts(job, [index])
        failures = failures + 1 if rejected not in (None, "misaligned") else 0
        if not failures:
            yield plan, rollout
        elif failures == _MOST_FAILURES:
            raise SystemExit(f"Seed {job.recipe.seed} gives no folds: {rejected}. Use another.")


def draw_camera(rig: Rig, mount: str | None, height: int, rng: np.random.Generator) -> TrueCamera:
    """Half have pixels that are not square, as in video that was resized, and half an axis off centre."""
    width = 2 * round(height * 2 / 3)
    fovy = rig.fovy_deg(mount) + rng.uniform(-10, 15) if mount else rng.uniform(38, 70)
    fy = height / 2 / np.tan(np.radians(fovy) / 2)
    fx = fy * rng.choice([1, rng.uniform(0.75, 1.1)])
    cx, cy = (
        np.array([width, height]) * (0.5 + rng.integers(2) * rng.uniform(-0.04, 0.04, 2)) - 0.5
    ).tolist()
    pose = _on_wrist(rng) if mount else _round_the_table(rig, (width / 2 / fx, height / 2 / fy), rng)
    lens = {"height": height, "width": width, "fx": fx, "fy": fy, "cx": cx, "cy": cy}
    return TrueCamera(mount=mount, pose=pose.tolist(), lag_frames=rng.integers(MOST_LAG + 1), **lens)


def _on_wrist(rng: np.random.Generator) -> Floats:
    way, axis = (v / np.linalg.norm(v) for v in rng.normal(size=(2, 3)))
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_rotvec(axis * rng.uniform(3, 10), degrees=True).as_matrix()
    pose[:3, 3] = way * rng.uniform(0.005, 0.02)
    return pose


def _round_the_table(
    rig: Rig, tangents: tuple[float, float], rng: np.random.Generator
) -> NDArray[np.float64]:
    """From any side, just far enough away to see the towel and most of the arms."""
    half = rig.description.workspace.size[1] / 2
    towel = np.array([(x, y, 0) for x in (-half, 0, half) for y in (-half, 0, half)])
    points = np.vstack([1.3 * towel, 0.8 * rig.pose(rig.start).link_in_world[:, :3, 3]])
    while True:
        azimuth, elevation, roll = np.radians(rng.uniform((-180, 25, -8), (180, 75, 8)))
        back = np.append(np.cos(elevation) * np.array([np.cos(azimuth), np.sin(azimuth)]), np.sin(elevation))
        target = (points.min(axis=0) + points.max(axis=0)) / 2 * (1, 1, 0.5) + rng.uniform(-0.04, 0.04, 3)
        pose = look_at(target + back, target)
        pose[:3, :3] = pose[:3, :3] @ Rotation.from_euler("z", roll).as_matrix()
        seen = (points - target) @ pose[:3, :3]
        distance = (np.abs(seen[:, :2]) / tangents + seen[:, 2:]).max() * rng.uniform(1, 1.2)
        pose[:3, 3] = target + distance * back
        if rig.hides(rig.start, pose[:3, 3], towel).sum() <= 2:
            return pose


def draw_faults(camera: TrueCamera, fps: int, rng: np.random.Generator) -> CameraFaults:
    return CameraFaults(
        latency=camera.lag_frames / fps,
        exposure=rng.uniform(-0.3, 0.3),
        white_balance=rng.uniform(-0.2, 0.2),
        defocus=rng.uniform(0.3, 0.7),
        noise=rng.uniform(1, 3),
    )


def film_videos(
    rig: Rig,
    plan: Plan,
    look: Look,
    rollout: Rollout,
    cameras: dict[str, TrueCamera],
    faults: dict[str, CameraFaults],
    fps: int,
    scratch: Path,
) -> dict[str, VideoFile]:
    shots = {n: Shot(mount=c.mount, camera=c.pinhole(), pose=np.array(c.pose)) for n, c in cameras.items()}
    sensors = {n: CameraSensor(f.model_copy(update={"seed": plan.index}), fps) for n, f in faults.items()}
    paths = {name: scratch / f"{plan.index}-{name}.mp4" for name in cameras}
    with ExitStack() as files:
        writers = {name: files.enter_context(video_writer(path, fps, "h264")) for name, path in paths.items()}
        for frames in film(rig, plan.tabletop, look, rollout, shots):
            for name, frame in frames.items():
                taken: Frame = replace(frame, rgb=cameras[name].resampled(frame.rgb))
                writers[name](sensors[name](taken).rgb)
    return {feature_key(name): VideoFile(path, len(rollout.state)) for name, path in paths.items()}


def strip(dataset: Path) -> None:
    """Take out all that says Foldline wrote it."""
    (dataset / manifest.FILE).unlink()
    (dataset / MODALITY).unlink(missing_ok=True)
    rows = map(json.loads, (dataset / EPISODES).read_text().splitlines())
    bare = ({key: value for key, value in row.items() if not key.startswith("foldline")} for row in rows)
    (dataset / EPISODES).write_text("".join(json.dumps(row) + "\n" for row in bare))


def add_size_options(parser: argparse.ArgumentParser) -> None:
    """One option for each field of `Size`."""
    for name in ("episodes", "height", "fps"):
        parser.add_argument(f"--{name}", type=int, default=getattr(Size, name))
    parser.add_argument("--meshes", action="store_true", help="Draw the arms with Menagerie's meshes.")
    parser.add_argument("--task", default=Size.task, help="Another task has its own objects and pace.")


def size_of(options: argparse.Namespace) -> Size:
    """From the options that `add_size_options` added."""
    return Size(**{one.name: getattr(options, one.name) for one in fields(Size)})


def main() -> None:
    """Make each set-up that the folder lacks."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    add_size_options(parser)
    options = parser.parse_args()
    for seed in options.seeds:
        truth = make(options.folder / str(seed), seed, size_of(options))
        print(f"{options.folder / str(seed)}: {truth.rig}, {truth.kind}", flush=True)


if __name__ == "__main__":
    main()
