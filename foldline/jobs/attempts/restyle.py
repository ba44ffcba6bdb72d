"""A worker's part of restyling: clips with geometry in, and a gated episode or a record of its drop out."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.craft import CraftSettings
from foldline.craft.action_check import ActionCheck
from foldline.craft.backend import Painter, Painting, RestyleRequest
from foldline.craft.backends import backend_for
from foldline.craft.clip import Clip
from foldline.craft.retries import paint_until_consistent
from foldline.datasets import Episode, Schema, save_episode, write_video
from foldline.datasets.cameras import camera_name
from foldline.datasets.episode import Scalar
from foldline.datasets.video import colour_counts
from foldline.errors import BadInput
from foldline.jobs.job import Job
from foldline.jobs.runs.attempt import load_attempt, load_rollout, motion_episode
from foldline.jobs.runs.plan import Stream, random_numbers
from foldline.jobs.runs.run import episode_name
from foldline.sim1.rigs import Rig
from foldline.storage.packing import PackedFolder, pack, unpack

if TYPE_CHECKING:
    from foldline.sim1.render import Frame

VERDICT, STILL = "gate.json", "dropped.png"

_OWN_PROVENANCE = ("gate.", "prompt", "reference_frame")  # Of an earlier restyling, it would be untrue.
_STILLS = 4


@dataclass(frozen=True, kw_only=True)
class RestyleModel:
    """The same for every copy in a job."""

    settings: CraftSettings
    model: PackedFolder
    threads: int
    actions: PackedFolder | None = None

    @classmethod
    def pack(cls, settings: CraftSettings, model: Path, cores: int) -> Self:
        """A large back end on the CPU has the only worker, and so all the `cores`."""
        backend = backend_for(settings)
        alone = backend.large and backend.device == "cpu"
        actions = pack(Path(settings.actions)) if settings.actions else None
        return cls(settings=settings, model=pack(model), threads=cores if alone else 1, actions=actions)


@dataclass(frozen=True, kw_only=True)
class CopyRequest:
    """One restyled copy of one rollout or episode."""

    restyle_model: RestyleModel
    index: int
    copy: int
    seed: int
    """The job's."""
    thing: str = ""

    def for_backend(self, task: str) -> RestyleRequest:
        """For its first try. The seed does not depend on how many copies or episodes there are."""
        seeds = random_numbers(self.seed, self.index, Stream.STYLE).integers(2**62, size=self.copy + 1)
        return RestyleRequest(
            seed=int(seeds[-1]), task=task, thing=self.thing, threads=self.restyle_model.threads
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class LoadedModel:
    """A restyling model, loaded on its device."""

    restyle_model: RestyleModel
    paint: Painter
    action_check: ActionCheck | None

    @classmethod
    def load(cls, restyle_model: RestyleModel, scratch: Path) -> Self:
        """`scratch` is not needed afterwards."""
        check = None
        if restyle_model.actions:
            check = ActionCheck(
                unpack(restyle_model.actions, scratch / "actions"), restyle_model.settings.max_disagreement
            )
        paint = backend_for(restyle_model.settings).load(unpack(restyle_model.model, scratch / "model"))
        return cls(restyle_model=restyle_model, paint=paint, action_check=check)


def object_name(job: Job) -> str:
    """What the arms handle, as a prompt would say it."""
    return (
        (job.recipe.scene.garment or job.task.shape)
        .removeprefix("adult_")
        .replace("t_shirt", "T-shirt")
        .replace("_sleeve", "-sleeved shirt")
    )


def restyle_rollout(
    loaded_model: LoadedModel, request: CopyRequest, job: Job, attempt: Path, scratch: Path
) -> Path:
    """Film it again with its geometry and restyle that. The sensors' faults are added last."""
    from foldline.jobs.attempts.render import clean_frames, render_episode

    plan, rollout = load_attempt(attempt).plan, load_rollout(attempt)
    plan, parts = plan.model_copy(update={"look": plan.usual_look or plan.look}), {}
    for number, (key, camera) in enumerate(job.schema.cameras.items()):
        shape = len(rollout.state), camera.height, camera.width
        parts[key] = {
            "rgb": _on_disk(scratch / f"clip-{number}.rgb", np.uint8, (*shape, 3)),
            "depth": _on_disk(scratch / f"clip-{number}.depth", np.float32, shape),
            "mask": _on_disk(scratch / f"clip-{number}.mask", np.uint8, shape),
        }
    for row, frames in enumerate(clean_frames(job, plan, rollout)):
        for key, frame in frames.items():
            for name, array in parts[key].items():
                array[row] = getattr(frame, name)
    clips = {key: Clip(**arrays) for key, arrays in parts.items()}

    def episode(painting: Painting) -> Episode:
        return render_episode(job, plan, rollout, scratch, _frames(parts, painting))

    rig, fps = Rig(job.recipe.rig, job.recipe.setup), job.schema.fps
    motion = job.joint_map(rig).to_dataset(motion_episode(plan, rollout, fps))
    return _restyle(loaded_model, request, clips, motion, episode, fps, scratch)


def restyle_episode(
    loaded_model: LoadedModel, request: CopyRequest, schema: Schema, source: Episode, scratch: Path
) -> Path:
    """Restyle recorded video, with the depth and masks of its side files if it has them."""
    clips = {
        key: _recorded_clip(source, key, scratch / f"clip-{n}.rgb") for n, key in enumerate(schema.cameras)
    }

    def episode(painting: Painting) -> Episode:
        videos = {}
        for number, (key, camera) in enumerate(schema.cameras.items()):
            frames = painting.videos[key]
            video = write_video(scratch / f"{number}.mp4", frames, schema.fps, camera.codec)
            videos[key] = replace(video, colours=colour_counts(frames))
        kept = {key: value for key, value in source.provenance.items() if not key.startswith(_OWN_PROVENANCE)}
        return replace(source, videos=videos, provenance=kept | {"restyled_from": source.name})

    return _restyle(loaded_model, request, clips, source, episode, schema.fps, scratch)


def _restyle(
    loaded_model: LoadedModel,
    request: CopyRequest,
    clips: Mapping[str, Clip],
    motion: Episode,
    episode_of: Callable[[Painting], Episode],
    fps: float,
    scratch: Path,
) -> Path:
    """A folder with the verdict, and either the episode or a picture of what was dropped."""
    settings, out = request.restyle_model.settings, scratch / "copy"
    check = loaded_model.action_check
    second = partial(check, clips=clips, actions=motion.action, fps=fps) if check else None
    painting, verdict = paint_until_consistent(
        loaded_model.paint, clips, request.for_backend(motion.task), settings, second
    )
    last = verdict.tries[-1]
    if last.reason:
        out.mkdir()
        key = last.camera or next(iter(clips))
        (out / STILL).write_bytes(_comparison(clips[key].rgb, painting.videos[key]))
    else:
        episode = episode_of(painting)
        made: dict[str, Scalar] = {
            "style": "restyled",
            "backend": settings.backend,
            "copy": request.copy,
            "style_seed": last.seed,
            **painting.provenance,
            "gate.tries": len(verdict.tries),
        }
        for key, scores in last.scores.items():
            made |= {f"gate.{camera_name(key)}.{name}": score for name, score in scores.items()}
        name = episode_name(request.index, "restyled", request.copy)
        save_episode(out, replace(episode, name=name, provenance={**episode.provenance, **made}), fps)
    (out / VERDICT).write_text(verdict.model_dump_json(indent=2) + "\n", encoding="utf-8")
    return out


def _on_disk(path: Path, dtype: type, shape: tuple[int, ...]) -> NDArray[Any]:
    """A long episode's frames and geometry are larger than a worker's share of memory."""
    return np.asarray(np.memmap(path, dtype, "w+", shape=shape))


def _frames(
    parts: Mapping[str, Mapping[str, NDArray[Any]]], painting: Painting
) -> "Iterator[dict[str, Frame]]":
    """The painting over the geometry that it was made from, which saves filming a third time."""
    from foldline.sim1.render import Frame

    labels = np.arange(256, dtype=np.uint8)

    def frame(key: str, row: int) -> Frame:
        depth, mask = parts[key]["depth"][row], parts[key]["mask"][row]
        nearness = np.divide(1, depth, out=np.full_like(depth, -1), where=depth > 0)
        return Frame(
            rgb=painting.videos[key][row], nearness=nearness, nearest=mask.astype(np.int32), labels=labels
        )

    for row in range(len(next(iter(painting.videos.values())))):
        yield {key: frame(key, row) for key in parts}


def _recorded_clip(episode: Episode, key: str, path: Path) -> Clip:
    video = episode.videos[key]
    rgb = _on_disk(path, np.uint8, (len(video), *video.read([0]).shape[1:]))
    for row, frame in enumerate(video.frames()):
        rgb[row] = frame
    depth = _side_pictures(episode, f"depth.{key}", np.uint16, rgb.shape[:3])
    mask = _side_pictures(episode, f"mask.{key}", np.uint8, rgb.shape[:3])
    return Clip(rgb=rgb, depth=None if depth is None else depth / np.float32(1000), mask=mask)


def _side_pictures(episode: Episode, name: str, dtype: type, shape: tuple[int, ...]) -> NDArray[Any] | None:
    array = episode.side.get(name)
    if array is not None and (array.shape, array.dtype) != (shape, dtype):
        raise BadInput(
            f"Episode {episode.name}: {name} in its side file is {array.dtype} {list(array.shape)}, and its "
            f"video needs {np.dtype(dtype)} {list(shape)}. Mend or remove that file."
        )
    return array


def _comparison(render: NDArray[np.uint8], restyled: NDArray[np.uint8]) -> bytes:
    """A PNG of a few instants, with the render above."""
    rows = np.linspace(0, len(render) - 1, _STILLS).astype(int)
    sheet = np.vstack([np.hstack(list(video[rows])) for video in (render, restyled)])
    return cv2.imencode(".png", cv2.cvtColor(sheet, cv2.COLOR_RGB2BGR))[1].tobytes()
