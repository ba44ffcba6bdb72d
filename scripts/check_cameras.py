"""Plant cameras at random, fit them to noisy marks of what they see, and print how far out they are.

python -m scripts.check_cameras [--trials N] [--camera top|left_wrist]
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from foldline.datasets import CameraFormat, Dataset, Episode, Schema
from foldline.jobs.init import fit_job_cameras
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.resolve import resolve
from foldline.real2sim.joints.guess import own_columns
from foldline.real2sim.reference import Reference, Split
from foldline.sim1.cameras import CameraSettings, own_pose
from foldline.sim1.render import look_at
from foldline.sim1.rigs import Rig

HEIGHT, WIDTH, FRAMES = 480, 640, 60
FIELDS_DEG = {"top": (55, 80), "left_wrist": (70, 95)}
NOISE = 1.5  # Pixels along each axis


def pose_of(position: ArrayLike, *, degrees: ArrayLike) -> np.ndarray:
    """Turned about the frame's own x, then y, then z."""
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_euler("XYZ", degrees, degrees=True).as_matrix(), position
    return pose


def pixel_of(point: ArrayLike, camera_in_world: np.ndarray, fovy_deg: float) -> np.ndarray | None:
    """Written out here, so that it checks the project's own projection. None if it is out of sight."""
    x, y, z, _ = np.linalg.solve(camera_in_world, [*point, 1])
    focal = HEIGHT / 2 / np.tan(np.radians(fovy_deg) / 2)
    u, v = (WIDTH - 1) / 2 + focal * x / -z, (HEIGHT - 1) / 2 - focal * y / -z
    return np.array([u, v]) if z < 0 and 10 < u < WIDTH - 10 and 10 < v < HEIGHT - 10 else None


class Planted:
    """SO-101 arms in scattered poses over the table. Episodes 0 and 1 fit, and 2 scores."""

    def __init__(self, seed: int = 0) -> None:
        self.rig, self.rng = Rig("so101"), np.random.default_rng(seed)
        low, high = [-0.6, -0.7, -0.5, 0.9, -2.3, 0.1], [0.6, 0.3, 0.5, 1.6, -0.8, 0.4]
        self.joints = self.rng.uniform(low * 2, high * 2, (FRAMES, 12))
        columns = own_columns(self.rig)
        state = np.float32(self.joints * [column.scale for column in columns])
        names = tuple(column.column for column in columns)
        size = CameraFormat(height=HEIGHT, width=WIDTH)
        cameras = {f"observation.images.{name}": size for name in ("top", "left_wrist")}
        schema = Schema(fps=30, robot_type=None, state_names=names, action_names=names, cameras=cameras)
        time = np.arange(FRAMES) / 30
        episodes = [Episode(name=name, task="fold", time=time, state=state, action=state) for name in "012"]
        self.reference = Reference(
            dataset=Dataset(version="v3.0", schema=schema, episodes=episodes, lengths=(FRAMES,) * 3),
            split=Split(fingerprint="", fitting=("0", "1"), scoring=("2",)),
        )
        recipe = Recipe(
            task="fold_towel", rig="so101", reference={"joints": columns}, craft={"backend": "none"}
        )
        self.job = resolve(recipe, self.reference)[0]

    def marks(
        self,
        camera: str,
        pose: np.ndarray,
        fovy_deg: float,
        point: str,
        count: int,
        *,
        mount: str | None = None,
        at: ArrayLike | None = None,
        known: bool = False,
    ) -> list[list[Any]]:
        """Rows for `count` frames that show `point`: a hand's fingertips, or else the place `at`."""
        rows = []
        for frame in self.rng.permutation(FRAMES):
            joints = self.joints[frame]
            in_world = self.rig.pose(joints).camera_in_world[mount] @ pose if mount else pose
            place = at
            if at is None:
                hand = self.rig.hands(joints)[point.startswith("right")]
                roots, tips = hand.fingers.swapaxes(0, 1)
                beyond = hand.radius * (tips - roots) / np.linalg.norm(tips - roots, axis=1)[:, None]
                place = (tips + beyond).mean(axis=0)
            if (pixel := pixel_of(place, in_world, fovy_deg)) is not None:
                pixel += self.rng.normal(0, NOISE, 2)
                rows.append([camera, 0, frame, *pixel, point, *(place if known else [""] * 3)])
        assert len(rows) >= count, f"{point} is seen in only {len(rows)} frames"
        return rows[:count]

    def errors(self, camera: CameraSettings, pose: np.ndarray, fovy_deg: float) -> tuple[float, float, float]:
        """How far fitted settings are from the truth: mm, degrees of turn and degrees of view."""
        found = own_pose("", camera, self.rig)
        turn = Rotation.from_matrix(found[:3, :3].T @ pose[:3, :3]).magnitude()
        return 1000 * np.linalg.norm((found - pose)[:3, 3]), np.degrees(turn), abs(camera.fovy_deg - fovy_deg)


def write_marks(path: Path, rows: list[list[Any]]) -> Path:
    lines = ["camera,episode,frame,u,v,point,x,y,z", *(",".join(map(str, row)) for row in rows)]
    path.write_text("\n".join(lines) + "\n")
    return path


def trial(seed: int, name: str, count: int, wrong: bool, path: Path) -> list[float]:
    """The three errors, then whether a mark was left out, and whether anything was called undecided."""
    planted = Planted(seed)
    rng, fovy = planted.rng, planted.rng.uniform(*FIELDS_DEG[name])
    if name == "top":
        side = rng.uniform(0, 2 * np.pi)
        pose = look_at((0.4 * np.cos(side), 0.4 * np.sin(side), rng.uniform(0.5, 0.8)), (0, -0.05, 0.05))
        hands = ("left_fingertips", "right_fingertips")
        rows = [row for hand in hands for row in planted.marks(name, pose, fovy, hand, count // 2)]
    else:
        pose = pose_of(rng.uniform(-0.02, 0.02, 3), degrees=rng.uniform(-10, 10, 3))
        rows = planted.marks(name, pose, fovy, "tape", count, mount=name, at=(-0.15, -0.1, 0))
    if wrong:
        rows[0][3:5] = rng.uniform(0, (WIDTH - 1, HEIGHT - 1))
    cameras, notes = fit_job_cameras(write_marks(path, rows), planted.job, planted.reference)
    said = [any(words in note for note in notes) for words in ("is left out", "cannot decide")]
    return [*planted.errors(cameras[name], pose, fovy), *said]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--camera", choices=FIELDS_DEG)
    options = parser.parse_args()
    trials = options.trials
    print(
        "camera, marks, one wrong: median (worst) mm, degrees of turn, degrees of view; left out; undecided"
    )
    with tempfile.TemporaryDirectory() as folder:
        for name in [options.camera] if options.camera else FIELDS_DEG:
            for count, wrong in ((6, False), (10, False), (10, True)):
                path = Path(folder, "marks.csv")
                found = np.array([trial(seed, name, count, wrong, path) for seed in range(trials)])
                errors = ", ".join(f"{np.median(e):.1f} ({e.max():.1f})" for e in found.T[:3])
                print(f"{name}, {count}, {wrong}: {errors}; {found[:, 3].sum():.0f}; {found[:, 4].sum():.0f}")


if __name__ == "__main__":
    main()
