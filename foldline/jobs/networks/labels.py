"""Writing a dataset whose actions are inferred from its video."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from foldline.craft.actions import ActionModel, Inferred
from foldline.datasets import (
    CameraFormat,
    Dataset,
    Episode,
    Schema,
    VideoFile,
    open_dataset,
    writable,
    write_lerobot,
)
from foldline.datasets.cameras import camera_name
from foldline.datasets.lerobot.layout import INFO
from foldline.datasets.sources import HDF5_SUFFIXES
from foldline.datasets.video import frame_count, read_header
from foldline.errors import BadInput
from foldline.jobs.exporting.record import RECORD
from foldline.jobs.networks.cameras import filmed_episodes, name_cameras
from foldline.reporter import Reporter

_READ = {".mp4", ".mov", ".m4v"}
_UNREAD = {".avi", ".mkv", ".webm", ".wmv", ".mpg", ".mpeg", ".mts"}
_CONVERT = "Convert with `ffmpeg -i IN OUT.mp4`."
_MOST_APART = 0.25  # s by which one clip's cameras may differ in length
_OTHER_RATE = 0.02


def open_videos(folder: Path, cameras: Collection[str]) -> Dataset:
    """A file's path names its camera, one of the keys `cameras`, and the rest of its path names its clip."""
    files = [
        path
        for path in sorted(folder.rglob("*"), key=_in_number_order)
        if path.is_file()
        and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
    ]
    videos = [path for path in files if path.suffix.lower() in _READ]
    unread = [path for path in files if path.suffix.lower() in _UNREAD]
    if not videos:
        remedy = _CONVERT if unread else "Give a run, a LeRobot folder or a folder of videos."
        raise BadInput(f"{folder}: this holds no MP4 or MOV video. {remedy}")
    notes = [f"{path} is left out: only MP4 and MOV are read. {_CONVERT}" for path in unread]
    places = {path: _place(path.relative_to(folder), cameras) for path in videos}
    if len(cameras) == 1 and not any(places.values()):
        (only,) = cameras
        places = {path: (path.relative_to(folder).with_suffix("").as_posix(), only) for path in videos}
    clips: dict[str, dict[str, Path]] = {}
    for path, place in places.items():
        if place is None:
            notes.append(f"{path} is left out: its path names none of the model's cameras.")
        elif (other := clips.setdefault(place[0] or folder.name, {}).setdefault(place[1], path)) != path:
            raise BadInput(f"{path}: this is the same clip and camera as {other}. Rename or remove one.")
    if not clips:
        names = [camera_name(key) for key in cameras]
        raise BadInput(
            f"{folder}: no video's path names a camera of the model ({', '.join(names)}). Lay them out as "
            f"CLIP/{names[0]}.mp4, or give your names with --camera {names[0]}=NAME."
        )
    schema = _schema(list(clips.values()))
    episodes = [_episode(name, paths, schema.fps, notes) for name, paths in clips.items()]
    lengths = tuple(map(len, episodes))
    return Dataset(version="videos", schema=schema, episodes=episodes, lengths=lengths, warnings=tuple(notes))


def _in_number_order(path: Path) -> list[str | int]:
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"([0-9]+)", path.as_posix()))]


def _place(path: Path, cameras: Collection[str]) -> tuple[str, str] | None:
    """Its clip's name and its camera's key."""
    text = path.with_suffix("").as_posix()
    for key in sorted(cameras, key=len, reverse=True):
        name = rf"(?<![a-z0-9])(observation\.images\.)?{re.escape(camera_name(key))}(?![a-z0-9])[-_ ./]*"
        rest, found = re.subn(name, "", text, flags=re.IGNORECASE)
        if found:
            return rest.strip("-_ ./"), key
    return None


def _schema(clips: list[dict[str, Path]]) -> Schema:
    headers = {path: (key, read_header(path)) for paths in clips for key, path in paths.items()}
    first, formats = next(iter(headers)), dict[str, CameraFormat]()
    fps = headers[first][1].fps
    for path, (key, header) in headers.items():
        own = CameraFormat(height=header.height, width=header.width)
        if (usual := formats.setdefault(key, own)) != own:
            raise BadInput(
                f"{path}: this is {own.width}x{own.height}, and the camera's other videos are "
                f"{usual.width}x{usual.height}. A dataset has one size a camera, so label each size apart."
            )
        if not abs(header.fps - fps) < _OTHER_RATE * fps:
            raise BadInput(
                f"{path}: this is {header.fps:.4g} fps, and {first} is {fps:.4g}. "
                "A dataset has one rate, so label each rate apart."
            )
    return Schema(fps=fps, robot_type=None, state_names=(), action_names=(), cameras=formats)


def _episode(name: str, paths: dict[str, Path], fps: float, notes: list[str]) -> Episode:
    lengths = {path: frame_count(path) for path in paths.values()}
    length, longest = min(lengths.values()), max(lengths.values())
    if longest - length > _MOST_APART * fps or not length:
        found = ", ".join(f"{path} has {count}" for path, count in lengths.items())
        raise BadInput(
            f"The cameras of clip {name} differ in frames: {found}. Trim them to start and end together."
        )
    if longest > length:
        notes.append(
            f"Clip {name} is cut to its shortest video, of {length} frames. The longest has {longest}."
        )
    nothing = np.zeros((length, 0), np.float32)
    return Episode(
        name=name,
        task="",
        time=np.arange(length) / fps,
        state=nothing,
        action=nothing,
        videos={key: VideoFile(path, length) for key, path in paths.items()},
    )


@dataclass(frozen=True, kw_only=True)
class Labelled:
    """What was written."""

    episodes: int
    unfamiliar: int
    """How many of them look unlike anything that the model learned from."""
    states_inferred: bool


def label(
    model: ActionModel,
    source: str,
    out: Path,
    *,
    cameras: Sequence[str] = (),
    task: str = "",
    reporter: Reporter | None = None,
) -> Labelled:
    """`source` is a run, a LeRobot dataset or a folder of videos. `cameras` are `OURS=THEIRS` pairs."""
    card, reporter, folder = model.card, reporter or Reporter(), Path(source).expanduser()
    if out.resolve().is_relative_to(folder.resolve()) or folder.resolve().is_relative_to(out.resolve()):
        raise BadInput(f"{out}: this overlaps {source}, which is never changed. Choose a folder outside it.")
    if (out / RECORD).exists():
        raise BadInput(f"{out}: this holds a run's dataset or an export. Choose a new or empty folder.")
    dataset = _open(source, list(name_cameras(card.views, cameras).values()))
    own, familiar = dataset.schema, list[bool]()
    schema, repairs = writable(
        replace(
            own,
            robot_type=own.robot_type or card.robot_type,
            state_names=own.state_names or card.state_names,
            action_names=card.action_names,
        )
    )
    for note in (*dataset.warnings, *repairs, *_cautions(model, dataset, task)):
        reporter.note(note)

    def episodes() -> Iterator[Episode]:
        for episode, videos in filmed_episodes(source, dataset, card.views, cameras, reporter):
            if lacking := [camera_name(key) for key in schema.cameras if key not in episode.videos]:
                reporter.note(
                    f"Episode {episode.name} is left out: it has no video from {', '.join(lacking)}."
                )
                continue
            inferred = model.infer(videos, own.fps)
            familiar.append(inferred.familiar)
            yield _with_actions(replace(episode, task=task or episode.task), inferred)

    with reporter.stage("label") as progress:
        write_lerobot(out, schema, episodes(), lambda done, _: progress(done, len(dataset.lengths)))
    return Labelled(
        episodes=len(familiar), unfamiliar=familiar.count(False), states_inferred=not own.state_names
    )


def _open(source: str, cameras: list[str]) -> Dataset:
    folder = Path(source).expanduser()
    # With a dataset just inside it, `open_dataset` says which was probably meant.
    known = (folder / "run.json").exists() or (folder / INFO).exists() or any(folder.glob(f"*/{INFO}"))
    # ACT leaves previews beside its recordings.
    known = known or any(path.suffix.lower() in HDF5_SUFFIXES for path in folder.glob("*"))
    return (
        open_videos(folder, cameras)
        if source.strip() and folder.is_dir() and not known
        else open_dataset(source)
    )


def _cautions(model: ActionModel, dataset: Dataset, task: str) -> Iterator[str]:
    card, own = model.card, dataset.schema
    if round(own.fps) != round(card.fps):
        yield (
            f"The video is {own.fps:.4g} fps, and the model learned at {card.fps:g}. "
            f"Each action is still the target for {1 / card.fps:.3g} s after its frame."
        )
    if own.action_names and own.action_names != card.action_names:
        yield "The actions are written in the model's columns. The dataset's differ: is it another robot?"
    if not own.state_names and not task:
        yield "The episodes have no instruction. Give one with --task."


def _with_actions(episode: Episode, inferred: Inferred) -> Episode:
    side = {**episode.side, "action.deviation": inferred.deviations}
    provenance = {"labelled_from": episode.name, **episode.provenance}
    if episode.action.size and provenance.get("action") != "inferred":
        side["action.recorded"] = episode.action
    state = episode.state
    if not state.size:
        state, provenance["state"] = inferred.states, "inferred"
        side["observation.state.deviation"] = inferred.state_deviations
    provenance |= {"action": "inferred", "familiar": inferred.familiar}
    return replace(episode, state=state, action=inferred.actions, side=side, provenance=provenance)
