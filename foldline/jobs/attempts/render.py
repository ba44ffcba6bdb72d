"""From a rollout to an episode in the dataset's form. Frames go to the encoder as they are drawn."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldline.datasets import Episode, VideoFile
from foldline.datasets.cameras import feature_key
from foldline.datasets.video import colour_counts, video_writer
from foldline.jobs.job import Job
from foldline.jobs.runs.attempt import motion_episode, object_arrays, tracked
from foldline.jobs.runs.plan import Plan
from foldline.settings import Progress
from foldline.sim1.render import Frame
from foldline.sim1.rigs import Rig
from foldline.sim1.rollout import Rollout
from foldline.sim1.sensors import CameraSensor
from foldline.sim1.video import Shot, film, shot

_COUNTED = 4  # One in so many of a picture's lines goes into its statistics, and each has its turn.


def shots(job: Job, rig: Rig, group: int = 0) -> dict[str, Shot]:
    """The job's cameras by feature key, at their places in a `Plan.camera_group`."""
    return {
        feature_key(name): shot(
            name, settings.in_group(group), job.schema.cameras[feature_key(name)], rig, job.backgrounds
        )
        for name, settings in (job.recipe.cameras or {}).items()
    }


def clean_frames(job: Job, plan: Plan, rollout: Rollout) -> Iterator[dict[str, Frame]]:
    """Each row's pictures by feature key, as perfect cameras would take them."""
    if not job.schema.cameras:
        return iter([{} for _ in rollout.state])
    rig = Rig(job.recipe.rig, job.recipe.setup)
    return film(rig, plan.tabletop, plan.look, rollout, shots(job, rig, plan.camera_group))


def render_episode(
    job: Job,
    plan: Plan,
    rollout: Rollout,
    scratch: Path,
    frames: Iterable[dict[str, Frame]] | None = None,
    *,
    progress: Progress | None = None,
) -> Episode:
    """The episode, named as the plain one. Its video, depth and masks are files in `scratch`.

    `frames` stands in for `clean_frames`: the same rows and keys, such as each `replace(frame, rgb=...)`.
    Either kind passes through the plan's sensors here.
    """
    rig, schema, length = Rig(job.recipe.rig, job.recipe.setup), job.schema, len(rollout.state)
    paths = {key: scratch / f"{number}.mp4" for number, key in enumerate(schema.cameras)}
    side = _side_arrays(job, plan, rollout, scratch)
    if job.recipe.export.keypoints:
        side |= tracked(plan, rollout, rig, schema.fps)
    colours = {key: colour_counts([]) for key in paths}
    sensors = {
        feature_key(name): CameraSensor(faults, schema.fps) for name, faults in plan.sensors.cameras.items()
    }
    with ExitStack() as files:
        writers = {
            key: files.enter_context(video_writer(path, schema.fps, schema.cameras[key].codec))
            for key, path in paths.items()
        }
        given = clean_frames(job, plan, rollout) if frames is None else frames
        for row, pictures in zip(range(length), given, strict=True):
            for key, scene in pictures.items():
                frame = sensors[key](scene) if key in sensors else scene
                writers[key](frame.rgb)
                colours[key] += _COUNTED * colour_counts([frame.rgb[row % _COUNTED :: _COUNTED]])
                if job.recipe.export.depth:
                    side[f"depth.{key}"][row] = np.minimum(np.round(1000 * frame.depth), 65535)
                if job.recipe.export.masks:
                    side[f"mask.{key}"][row] = frame.mask
                if job.recipe.export.vertices and key in sensors:  # They are not late, as the picture is.
                    side.setdefault(f"shown.{key}", np.zeros(length, np.int32))[row] = sensors[key].shown
            if progress:
                progress(row + 1, length)
    videos = {key: VideoFile(path, length, colours=colours[key]) for key, path in paths.items()}
    return job.joint_map(rig).to_dataset(
        replace(motion_episode(plan, rollout, schema.fps), videos=videos, side=side)
    )


def _side_arrays(job: Job, plan: Plan, rollout: Rollout, scratch: Path) -> dict[str, NDArray[Any]]:
    """Pictures are mapped from disk: a long episode's depth is larger than a worker's share of memory."""
    export = job.recipe.export
    side = object_arrays(plan, rollout) if export.vertices else {}
    for kind, wanted, dtype in (("depth", export.depth, np.uint16), ("mask", export.masks, np.uint8)):
        for number, (key, camera) in enumerate(job.schema.cameras.items() if wanted else ()):
            shape = len(rollout.state), camera.height, camera.width
            side[f"{kind}.{key}"] = np.memmap(scratch / f"{number}.{kind}", dtype, "w+", shape=shape)
    return side
