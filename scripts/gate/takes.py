"""Simulated episodes, each rendered truly and with faults that only the renderer can make."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import av
import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldline.craft.clip import Clip
from foldline.datasets import CameraFormat
from foldline.jobs.attempts.render import shot
from foldline.jobs.attempts.simulate import run_attempts
from foldline.jobs.job import Job
from foldline.sim1.cameras import CameraSettings
from foldline.sim1.render import Look, LookSettings, draw_look
from foldline.sim1.render.background import Background
from foldline.sim1.render.photos import Photo
from foldline.sim1.rigs import Pose, Rig
from foldline.sim1.rigs.description import TWO_ARMS
from foldline.sim1.rollout import Rollout
from foldline.sim1.video import Shot, film
from scripts.check_tasks import job_for

Video = NDArray[np.uint8]

SHIFT = 0.03
"""Of the width."""

_TASKS, _RIGS = ("fold_towel", "straighten_rope", "route_rope"), ("aloha", "so101")
# Five formats and six pairs of task and rig, so that thirty pairs hold every combination.
_FORMATS = ((10, 240, 320), (30, 120, 160), (15, 144, 256), (10, 96, 128), (15, 240, 320))


@dataclass(frozen=True, kw_only=True, eq=False)
class Take:
    """One view of one episode. All but `render` have another look."""

    name: str
    view: str
    render: Clip
    repainted: Video
    no_object: Video
    gripper_moved: Video
    cluttered: Video
    clutter_shown: NDArray[np.bool_]
    """[T, H, W] where `cluttered` has things that the render has not."""


class _Displaced(Rig):
    """Draws one hand away from its place, across one camera's picture. The cameras stay where they were."""

    def __init__(self, job: Job, arm: str, seen_by: Shot, angle: float) -> None:
        super().__init__(job.recipe.rig, job.recipe.setup)
        self._arm, self._seen_by, self._direction = arm, seen_by, np.array([np.cos(angle), np.sin(angle)])
        self._links = [int(self.model.camera(f"{arm}_wrist").bodyid[0])]
        for link, parent in enumerate(self.model.body_parentid):
            self._links += [link] * (parent in self._links)

    def pose(self, values: ArrayLike) -> Pose:
        pose, camera = super().pose(values), self._seen_by.camera
        eye = self._seen_by.camera_in_world(pose)
        tip = self.tip_positions(np.asarray(values)[None])[0, self.arms.index(self._arm)]
        depth = (eye[:3, 3] - tip) @ eye[:3, 2]
        width = 2 * depth * np.tan(np.radians(camera.fovy_deg) / 2) * camera.width / camera.height
        links = pose.link_in_world.copy()
        links[self._links, :3, 3] += SHIFT * width * eye[:3, :2] @ self._direction
        return replace(pose, link_in_world=links)


def room_photo(video: Path) -> Photo:
    """The first frame of a real recording."""
    with av.open(str(video)) as container:
        jpeg = cv2.imencode(".jpg", next(container.decode(video=0)).to_ndarray(format="bgr24"))[1].tobytes()
    return Photo(video.name, hashlib.sha256(jpeg).hexdigest(), jpeg)


def pair_of_episodes(
    seed: int, number: int, frames: int, rooms: Sequence[Photo] = ()
) -> Iterator[tuple[Take, Take]]:
    """For each view, two attempts at one task. Each is the other's wrong episode.

    The first has one of `rooms` behind its overhead view.
    """
    fps, height, width = _FORMATS[number % len(_FORMATS)]
    task, rig = _TASKS[number % len(_TASKS)], _RIGS[number % len(_RIGS)]
    job = job_for(task, f"rig={rig}", f"fps={fps}", f"seed={seed}")
    rng, size = np.random.default_rng([seed, number]), CameraFormat(height=height, width=width)
    arm = TWO_ARMS[rng.integers(2)]
    behind = rooms[number % len(rooms)] if rooms else None, None
    first, second = (_takes(job, 2 * number + n, size, frames, arm, behind[n], rng) for n in range(2))
    return zip(first, second, strict=True)


def _busiest(rollout: Rollout, frames: int) -> slice:
    """The stretch of at most so many frames in which the joints travel farthest."""
    travel = np.abs(np.diff(rollout.state, axis=0, prepend=rollout.state[:1])).sum(axis=1)
    start = int(np.convolve(travel, np.ones(min(frames, len(travel))), "valid").argmax())
    return slice(start, start + frames)


def _takes(
    job: Job,
    index: int,
    size: CameraFormat,
    frames: int,
    arm: str,
    room: Photo | None,
    rng: np.random.Generator,
) -> list[Take]:
    ((plan, _, rollout),), rig = run_attempts(job, [index]), Rig(job.recipe.rig, job.recipe.setup)
    rows = _busiest(rollout, frames)
    mounts = {"overhead": "overhead", "wrist": f"{arm}_wrist"}
    shots = {view: shot(view, CameraSettings(mount=mount), size, rig) for view, mount in mounts.items()}
    if room:
        above = shots["overhead"]
        eye = above.camera_in_world(rig.pose(rig.start))
        shots["overhead"] = replace(
            above, background=Background(photo=room, camera=above.camera, camera_in_world=eye)
        )
    arms, fingers = (f"#{rng.integers(2**24):06x}" for _ in range(2))
    settings = LookSettings(arm_colours=arms, finger_colours=fingers) if index % 2 else LookSettings()
    look = draw_look(settings, rng)

    def filmed(rig: Rig, look: Look, rollout: Rollout, *views: str) -> dict[str, Clip]:
        pictures = list(film(rig, plan.tabletop, look, rollout, {view: shots[view] for view in views}, rows))
        return {
            view: Clip(
                **{k: np.stack([getattr(f[view], k) for f in pictures]) for k in ("rgb", "depth", "mask")}
            )
            for view in views
        }

    plain, repainted = filmed(rig, plan.look, rollout, *shots), filmed(rig, look, rollout, *shots)
    # A speck under the table: out of every view, and casting no shadow.
    bare = filmed(rig, look, replace(rollout, vertices=1e-3 * rollout.vertices - (0, 0, 0.5)), *shots)
    things = draw_look(LookSettings(clutter=(2, 2)), np.random.default_rng(look.texture_seed)).clutter
    cluttered = filmed(rig, look.model_copy(update={"clutter": things}), rollout, *shots)
    name = f"{job.recipe.task} {job.recipe.rig} {job.schema.fps:g} fps {size.width}x{size.height} #{index}"
    return [
        Take(
            name=name,
            view=view,
            render=plain[view],
            repainted=repainted[view].rgb,
            no_object=bare[view].rgb,
            gripper_moved=filmed(_Displaced(job, arm, shots[view], angle), look, rollout, view)[view].rgb,
            cluttered=cluttered[view].rgb,
            clutter_shown=np.not_equal(np.asarray(cluttered[view].depth), np.asarray(repainted[view].depth)),
        )
        for view, angle in zip(shots, rng.uniform(0, 2 * np.pi, 2), strict=True)
    ]
