"""What `view` opens: a run's attempts, or a replay's episodes."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import av
import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

from foldline.datasets import CameraFormat, Video
from foldline.datasets.cameras import camera_name, feature_key
from foldline.datasets.store import load_episode
from foldline.errors import BadInput
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.runs.attempt import load_attempt, load_rollout
from foldline.jobs.runs.run import Run
from foldline.real2sim.replay.record import RECORD, TwinReplay
from foldline.real2sim.replay.scenes import ReplayedScene
from foldline.sim1.cameras import CameraSettings, without_photos
from foldline.sim1.render import Look
from foldline.sim1.render.photos import read_photo_set
from foldline.sim1.rigs import Rig
from foldline.sim1.tasks import REASONS, advise
from foldline.sim1.video import Shot, shot
from foldline.storage.files import read_record
from foldline.storage.layout import is_numbered
from foldline.viewer.scene import Picture, Setting

ACCEPTED = "accepted"

Pictures = Callable[[int], Mapping[str, Picture]]
"""From a row to its pictures, by caption."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Clip:
    """One episode, in T rows."""

    setting: Setting
    time: NDArray[np.floating]
    """[T] s."""
    state: NDArray[np.floating]
    """[T, J] in the rig's joints."""
    action: NDArray[np.floating] | None = None
    vertices: NDArray[np.floating] | None
    """[T, V, 3] m."""
    remarks: tuple[str, ...]
    pictures: Pictures
    real: Pictures = field(default=lambda row: {})
    """By camera name."""


class Source(Protocol):
    """Episodes to choose from."""

    verdicts: dict[str, str]
    """By name."""

    def clip(self, name: str) -> Clip:
        """One of `verdicts`."""
        ...


def shots_of(cameras: Mapping[str, CameraSettings] | None, rig: Rig, group: int = 0) -> dict[str, Shot]:
    """Resolved cameras, without their photos."""
    usual = rig.recording
    return {
        name: shot(
            name,
            without_photos(camera.in_group(group)),
            CameraFormat(height=camera.height or usual.height, width=camera.width or usual.width),
            rig,
        )
        for name, camera in (cameras or {}).items()
    }


def _frames(videos: Mapping[str, Video]) -> Pictures:
    return lambda row: {caption: video.read([row])[0] for caption, video in videos.items()}


def _jpegs(path: Path) -> list[Picture]:
    """A replay's video for its page has few key frames, so it is decoded once."""
    try:
        with av.open(path, format="matroska") as video:
            return [cv2.imencode(".jpg", one.to_ndarray(format="rgb24"))[1] for one in video.decode(video=0)]
    except av.FFmpegError as error:
        raise BadInput(f"{path}: {error.strerror}. Run `foldline replay` again.") from error


def _decoded(jpeg: Picture) -> Picture:
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), np.uint8)


def _drawable(look: Look) -> Look:
    """A run may have been moved away from its photos."""
    gone: dict[str, None] = {}
    for key in ("fabric_photo", "back_photo", "table_photo"):
        try:
            if photo := getattr(look, key):
                photo.jpeg()
        except BadInput:
            gone[key] = None
    return look.model_copy(update=gone)


class RunSource:
    """Every attempt, rejected ones too. The run may be unfinished."""

    def __init__(self, run: Run, recipe: Recipe) -> None:
        self._run, self._recipe = run, recipe
        self._rig = Rig(self._recipe.rig, self._recipe.setup)
        with suppress(BadInput):
            read_photo_set(self._recipe.look)
        numbers = sorted(int(path.name) for path in run.attempts.glob("*") if path.name.isdecimal())
        self.verdicts = {str(number): self._verdict(number) for number in numbers}
        if not numbers:
            raise BadInput(f"{run.name}: there is no episode in it yet.")

    def _verdict(self, number: int) -> str:
        try:  # Checking the whole record would take ten times as long.
            return str(
                from_json((self._run.attempt(number) / "attempt.json").read_bytes())["rejected"] or ACCEPTED
            )
        except (OSError, ValueError, KeyError, TypeError):
            return "damaged"

    def clip(self, name: str) -> Clip:
        """One that crashed shows how it was to begin."""
        attempt, rig = load_attempt(folder := self._run.attempt(int(name))), self._rig
        plan, reason = attempt.plan, attempt.rejected
        rollout = None if reason == "crashed" else load_rollout(folder)
        shots = shots_of(self._recipe.cameras, rig, plan.camera_group)
        videos: dict[str, Video] = {}
        for kept in sorted(self._run.episodes.glob(f"{folder.name}-*")):
            if is_numbered(kept.name) and (style := kept.name.partition("-")[2]).startswith(
                ("plain", "restyled")
            ):
                videos |= {f"{camera_name(key)}, {style}": v for key, v in load_episode(kept).videos.items()}
        why = advise([(reason, attempt.at_fault)]).get(reason or "", "")
        fault = plan.tabletop.disturbance
        state = rollout.state if rollout else rig.start[None]
        return Clip(
            setting=Setting(
                rig=rig,
                tabletop=plan.tabletop,
                look=_drawable(plan.look),
                shots={name: one.varied(plan.look, feature_key(name)) for name, one in shots.items()},
            ),
            time=np.arange(len(state)) / (self._recipe.fps or rig.recording.fps),
            state=state,
            action=rollout.action if rollout else None,
            vertices=rollout.vertices if rollout else plan.tabletop.positions()[None],
            remarks=(
                f"Simulated. {plan.instruction}",
                f"Rejected as {reason}. {why} {attempt.error}" if reason else "Accepted.",
                f"It follows demonstration {plan.source}." if plan.source else "",
                f"It recovers from a {fault.kind.replace('_', ' ')} at {fault.time:.1f} s." if fault else "",
                "A rejected attempt has no video." if reason else "",
            ),
            pictures=_frames(videos),
        )


class ReplaySource:
    """A dataset's replay in its twin."""

    def __init__(self, folder: Path) -> None:
        record = read_record(TwinReplay, folder / RECORD, "replay", 1, "Give one of a dataset.")
        self._folder, self._episodes = folder, {one.name: one for one in record.episodes}
        self.verdicts = {one.name: one.verdict or "not judged" for one in record.episodes}

    def clip(self, name: str) -> Clip:
        """In the rows that were compared."""
        episode = self._episodes[name]
        scene, arrays = ReplayedScene.load(self._folder, episode.index)
        rig = Rig(scene.rig, scene.setup)
        frames = _jpegs(self._folder / episode.video) if episode.video else []
        verdict = REASONS.get(episode.verdict or "", episode.verdict)
        return Clip(
            setting=Setting(
                rig=rig,
                tabletop=scene.tabletop,
                look=_drawable(scene.look),
                shots=shots_of(scene.cameras, rig),
            ),
            time=np.array(episode.time),
            state=arrays["state"],
            vertices=arrays.get("vertices"),
            remarks=(
                f"Recorded joints in the twin. {episode.task}",
                "The twin was fitted to it."
                if episode.part == "fitted"
                else "The twin was not fitted to it.",
                f"The judge: {verdict}." if verdict else "",
                *episode.notes,
            ),
            pictures=lambda row: {"Real, simulated and overlaid": _decoded(frames[row])} if frames else {},
        )
