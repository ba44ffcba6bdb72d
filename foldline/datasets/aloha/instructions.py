"""An HDF5 episode's instruction: in the file, or in a JSON or text file beside it."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from foldline import limits
from foldline.datasets.aloha.hdf5 import Recording
from foldline.datasets.files import read_json, read_text
from foldline.datasets.instructions import instruction_keys, texts
from foldline.datasets.storage.folder import File, Folder, fetched
from foldline.datasets.storage.local import LocalFolder

_GROUPS = ("", "observations", "observation", "obs", "meta", "metadata")
_SHARED = r"(expanded_)?instructions?[\w.-]*\.(json|txt)"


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
