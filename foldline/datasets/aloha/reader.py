"""Opening a folder of HDF5 episodes. Each has joints and pictures, and states little else."""

import functools
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldline import limits
from foldline.datasets.aloha.cameras import CameraFinder
from foldline.datasets.aloha.hdf5 import Recording, open_recording
from foldline.datasets.aloha.motion import (
    EXTRAS,
    FILE,
    Vectors,
    column_names,
    find_vectors,
    has_rows,
    read_settings,
    read_vectors,
    stated_rate,
)
from foldline.datasets.episode import ACTION, STATE, Dataset, Episode, Schema, Video
from foldline.datasets.faults import Faults, some
from foldline.datasets.instructions import instruction_keys, texts
from foldline.datasets.lazy import LazyArrays, LazyEpisodes
from foldline.datasets.survey import Survey, fill_gaps
from foldline.errors import BadInput
from foldline.storage.files import read_json, read_text
from foldline.storage.folder import File, Folder, LocalFolder, fetched

_GROUPS = ("", "observations", "observation", "obs", "meta", "metadata")
_SHARED = r"(expanded_)?instructions?[\w.-]*\.(json|txt)"


VERSION = "aloha"

_USUAL = {STATE: "observations/qpos", ACTION: "action"}
_BASE_AT_REST = 0.02  # m/s and rad/s


class InstructionFinder:
    """Finds the wordings that each of a folder's episodes is given."""

    def __init__(self, folder: Folder) -> None:
        self._folders = [folder]
        if not folder.remote and (path := Path(folder.name)).name == "data":
            self._folders.append(LocalFolder(path.parent))  # RoboTwin keeps instructions/ beside data/.
        self._shared = [name for name in folder.glob("*") if re.fullmatch(_SHARED, name.lower())]

    def wordings(self, recording: Recording, path: str) -> list[str]:
        """Of the episode in the file at `path`. The episode's own come before the folder's."""
        if stated := _in_recording(recording):
            return stated
        own, folder = PurePosixPath(path), self._folders[0]
        files = [each.find(f"instructions/{own.stem}.json") for each in self._folders]
        files += [folder.find(name) for name in (str(own.with_suffix(".json")), *self._shared)]
        return next(filter(None, map(_in_file, filter(None, files))), [])


def commonest(wordings: Sequence[Sequence[str]]) -> list[str]:
    """Of each episode's wordings, the one that most episodes share, so that paraphrases stay one task."""
    counts = Counter(text for each in wordings for text in set(each))
    return [max(each, key=counts.__getitem__, default="") for each in wordings]


def _in_recording(recording: Recording) -> list[str]:
    groups = [group for group in _GROUPS if not group or group in recording.names("")]
    attributes = {f"{g}/{name}": (name, g) for g in groups for name in recording.attribute_names(g)}
    arrays = [f"{group}/{name}" for group in groups for name in recording.names(group)]
    for key in instruction_keys([*attributes, *arrays]):
        cells = texts(recording.attribute(*attributes[key]) if key in attributes else None)
        if cells := cells or texts(recording.text(key)):
            return [Counter(cells).most_common(1)[0][0]]
    return []


def _in_file(file: File) -> list[str]:
    limits.SETTINGS.check(file.size, file.name)
    with fetched(file) as path:
        if not file.name.lower().endswith(".json"):
            return texts([line.strip() for line in read_text(path).split("\n")])
        fields = read_json(path)
    # RoboTwin trains on `seen`, and keeps `unseen` for evaluation.
    return next(filter(None, (texts(fields.get(key)) for key in ("seen", *instruction_keys(fields)))), [])


@dataclass(frozen=True, kw_only=True, slots=True)
class _Found:
    """An episode's file, and what opening found in it."""

    file: File
    name: str
    length: int
    wordings: Sequence[str]
    """Of its instruction."""
    simulated: bool
    extras: tuple[str, ...]
    videos: Mapping[str, Video]


class _Reader:
    """Looks over each file in turn. The first episode decides the rate and the columns."""

    def __init__(self, folder: Folder) -> None:
        self.settings, self.faults = read_settings(folder), Faults()
        self.cameras = CameraFinder(self.faults, self.settings.colours == "bgr")
        self.fps = self.settings.fps or 0.0
        self.names: dict[str, tuple[str, ...]] = {}
        self.survey: Survey | None = None
        self.refusal = ""
        """Why the first file that is not an episode is not one."""
        self._instructions = InstructionFinder(folder)

    def find(self, recording: Recording, file: File, path: str, name: str) -> _Found | None:
        if not (vectors := self._usable(recording, name)):
            return None
        length = len(vectors[STATE])
        if not self.survey:
            self.fps = self.fps or stated_rate(recording, self.faults)
            self.names = column_names(vectors, self.settings, self.faults, file.name)
            self.survey = Survey(self.names, self.fps, self.faults)
        self.survey.add(name, file.name, np.arange(length) / self.fps, vectors)
        extras = tuple(key for key, stored in EXTRAS.items() if has_rows(recording, stored, length))
        base = recording.numbers("base_action") if "base_action" in extras else None
        if base is not None and np.abs(base).mean() > _BASE_AT_REST:
            self.faults.add("The base is driven, and Foldline simulates arms that are fixed to a table", name)
        return _Found(
            file=file,
            name=name,
            length=length,
            wordings=texts(self.settings.task) or self._instructions.wordings(recording, path),
            simulated=recording.attribute("sim") in (True, "True", "true"),
            extras=extras,
            videos=self.cameras.videos(recording, file, name, length),
        )

    def _usable(self, recording: Recording, name: str) -> Vectors | None:
        if missing := [_USUAL[key] for key, paths in find_vectors(recording).items() if not paths]:
            held = recording.names("") + [f"observations/{n}" for n in recording.names("observations")]
            cause = f"{recording.name} has no {' or '.join(missing)}. It holds {some(held) or 'nothing'}."
            self.faults.add("Files that are not ALOHA episodes are left out", name, cause)
            self.refusal = self.refusal or cause
            return None
        vectors = read_vectors(recording, self.faults, name)
        if len(vectors[STATE]):
            return vectors
        self.faults.add("Episodes with no rows are left out", name)
        return None


def read_aloha(folder: Folder, paths: Sequence[str], *, videos: bool = True) -> Dataset:
    """Open these files of a folder. Without `videos`, episodes have no pictures."""
    limits.EPISODES.check(len(paths), folder.name)
    reader = _Reader(folder)
    found: list[_Found] = []
    faults, cameras = reader.faults, reader.cameras
    for path, name in _episode_names(paths).items():
        if not (file := folder.find(path)):
            faults.add("Episodes whose data file is missing are left out", name, f"The first file is {path}.")
            continue
        with open_recording(file, name) as recording:
            found += filter(None, [reader.find(recording, file, path, name)])
    if not found or not reader.survey:
        raise BadInput(
            f"{folder.name}: there are no ALOHA episodes here. {reader.refusal or 'Its files have no rows.'} "
            "Give a folder with a file for each episode, holding observations/qpos and action."
        )
    reader.survey.conclude()
    for key, episode in ((key, e) for key in cameras.formats for e in found if key not in e.videos):
        faults.add(f"Video is missing for {key}", episode.name)
    if cameras.encoded and not reader.settings.colours:
        faults.add(
            "JPEG frames are taken to have red and blue exchanged, as Mobile ALOHA's recorder stores them. "
            f'If the colours look wrong, put colours = "bgr" in {FILE} beside the episodes'
        )
    mirrored = {e.name.removeprefix("mirror_") for e in found if e.name.startswith("mirror_")}
    tasks = dict(zip((e.name for e in found), commonest([e.wordings for e in found]), strict=True))
    load = functools.partial(_load, reader.fps, tasks, mirrored, folder.remote, videos)
    return Dataset(
        version=VERSION,
        schema=Schema(
            fps=reader.fps,
            robot_type=reader.settings.robot_type,
            state_names=reader.names[STATE],
            action_names=reader.names[ACTION],
            cameras=cameras.formats,
        ),
        episodes=LazyEpisodes(found, load),
        lengths=tuple(episode.length for episode in found),
        warnings=(*folder.notes, *faults.warnings(len(paths))),
        extras=tuple(key for key in EXTRAS if all(key in episode.extras for episode in found)),
        tasks=tuple(tasks.values()),
        folder=folder,
    )


def _load(
    fps: float, tasks: Mapping[str, str], mirrored: set[str], remote: bool, videos: bool, found: _Found
) -> Episode:
    vectors = (_fetch_vectors if remote else _load_vectors)(found.file, found.name)
    time, original = np.arange(found.length) / fps, found.name.removeprefix("mirror_")
    if len(vectors[STATE]) != found.length:
        raise BadInput(f"{found.file.name}: the file has changed. Open the dataset again.")
    return Episode(
        name=found.name,
        task=tasks[found.name],
        time=time,
        state=fill_gaps(vectors[STATE], time),
        action=fill_gaps(vectors[ACTION], time),
        videos=dict(found.videos) if videos else {},
        # ACT++ writes a mirror image of each episode beside it.
        group=original if original in mirrored else None,
        provenance={"simulated": True} if found.simulated else {},
        extras=LazyArrays(found.extras, functools.partial(_read_extra, found)),
    )


def _load_vectors(file: File, name: str) -> Vectors:
    with open_recording(file, name) as recording:
        return read_vectors(recording, Faults(), name)


# A remote file's numbers are read in place, and a job goes over them several times.
_fetch_vectors = functools.lru_cache(maxsize=256)(_load_vectors)


def _read_extra(found: _Found, key: str) -> NDArray[Any]:
    with open_recording(found.file, found.name) as recording:
        return np.asarray(recording.numbers(EXTRAS[key]))[: found.length]


def _episode_names(paths: Sequence[str]) -> dict[str, str]:
    """By path, with episode_2 before episode_10. `episode_7.hdf5` is called 7 unless that is ambiguous."""
    ordered = sorted(paths, key=lambda path: re.sub(r"[0-9]+", lambda n: n[0].zfill(30), path.lower()))
    stems = (path.rpartition("/")[2].rpartition(".")[0] for path in ordered)
    names = [re.sub(r"(?i)^(mirror_)?episode_?0*([0-9]+)$", r"\1\2", stem) for stem in stems]
    return dict(zip(ordered, names if len(set(names)) == len(names) else ordered, strict=True))
