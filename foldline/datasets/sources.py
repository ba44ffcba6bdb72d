"""Finding the dataset that a user means by a folder, a run, a URI or a Hub id."""

import difflib
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from foldline.datasets.episode import Dataset
from foldline.datasets.lerobot.layout import INFO
from foldline.datasets.lerobot.reader import read_lerobot
from foldline.errors import BadInput
from foldline.storage.filesystem import UriFolder, split_uri
from foldline.storage.folder import Folder, LocalFolder
from foldline.storage.uris import is_uri, joined, local_path

HDF5_SUFFIXES = (".hdf5", ".h5")

_REPO = r"(?P<repo>(?P<owner>[A-Za-z0-9][\w-]*)/\w[\w.-]*)"
_HUB_ID = re.compile(rf"{_REPO}(?:@\w[\w./-]*)?", re.ASCII)
_HUB_ADDRESS = re.compile(
    rf"(?:hf:/|https://(?:huggingface|hf)\.co)/datasets/{_REPO}(?:(?:@|/tree/)(?P<revision>[\w.%-]+))?/?",
    re.ASCII,
)
_FOLDER_NAMES = {"data", "dataset", "datasets", "examples", "out", "output", "outputs", "run", "runs", "tmp"}
_FILE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".json", ".toml", ".zip", ".npz", *HDF5_SUFFIXES)
_GIVE = "Give a LeRobot folder, a folder of ALOHA episodes, a run folder or a Hub id."


def open_dataset(source: str | Path, *, videos: bool = True, survey: bool = True) -> Dataset:
    """Open a LeRobot or ALOHA folder, or a run's export. A URI or a Hub id must be given as a string.

    A remote video is fetched when its frames are first read. Without `videos`, episodes have no pictures.
    Without a `survey` of every episode's numbers for faults, LeRobot's metadata is trusted if it is
    complete, and a data file is fetched only when one of its episodes is read.
    """
    if not str(source).strip():
        raise BadInput(f"The dataset's path is empty. {_GIVE}")
    folder, only = _folder(source)
    if not only and folder.find(INFO):
        return read_lerobot(folder, videos=videos, survey=survey)
    if not only and folder.find("run.json"):
        export = (
            LocalFolder(Path(folder.name, "dataset")) if not folder.remote else _within(source, "dataset")
        )
        if export and export.find(INFO):
            return read_lerobot(export, videos=videos, survey=survey)
        raise BadInput(
            f"{folder.name}: this run is unfinished, so it has no dataset yet. "
            "Run the same `foldline generate` command again to finish it."
        )
    if recordings := [only] if only else _recordings(folder):
        from foldline.datasets.aloha.reader import read_aloha  # h5py is slow to import.

        return read_aloha(folder, recordings, videos=videos)
    raise _not_a_dataset(folder)


def is_hub_id(source: str | Path) -> bool:
    """Whether `source` is text like `owner/name` or `owner/name@tag`, and unlikely to be a mistyped path."""
    match = _HUB_ID.fullmatch(source) if isinstance(source, str) else None
    if not match or match["repo"].lower().endswith(_FILE_SUFFIXES) or match["owner"].lower() in _FOLDER_NAMES:
        return False
    return not Path(match["owner"]).exists() and _similar(Path(match["repo"])) is None


def path_of(source: str | Path) -> Path | None:
    """The path on this machine that `source` names, which need not exist. None if it is remote."""
    if is_uri(source):
        return local_path(str(source))
    return None if is_hub_id(source) else Path(source).expanduser()


def _hub_id(source: str | Path) -> str | None:
    if isinstance(source, str) and (match := _HUB_ADDRESS.fullmatch(source.strip())):
        return match["repo"] + (f"@{unquote(match['revision'])}" if match["revision"] else "")
    return str(source) if is_hub_id(source) else None


def _folder(source: str | Path) -> tuple[Folder, str | None]:
    """The folder, and the one HDF5 file in it if that is what was named."""
    if repo := _hub_id(source):
        from foldline.storage.hub import open_hub  # The Hub's client is slow to import.

        return open_hub(repo), None
    if not (path := path_of(source)):
        parent, name = split_uri(str(source))
        if name.lower().endswith(HDF5_SUFFIXES) and (folder := UriFolder(parent)).find(name):
            return folder, name
        return UriFolder(str(source)), None
    if not path.exists():
        similar = _similar(path)
        raise BadInput(f"{path}: there is no such folder. {f'Did you mean {similar}?' if similar else _GIVE}")
    if path.is_file() and path.suffix.lower() in HDF5_SUFFIXES:
        return LocalFolder(path.parent), path.name
    return LocalFolder(path), None


def _within(source: str | Path, relative: str) -> Folder | None:
    return None if _hub_id(source) else UriFolder(joined(str(source), relative))


def _recordings(folder: Folder) -> list[str]:
    """Those in the folder, or in its `data` if it is laid out as RoboTwin's are."""
    here = folder.glob("*")
    paths = [*here, *folder.glob("data/*")] if "instructions" in here else here
    return [path for path in paths if path.lower().endswith(HDF5_SUFFIXES)]


def _not_a_dataset(folder: Folder) -> BadInput:
    if folder.remote and not folder.children():
        return BadInput(f"{folder.name}: there is nothing there. Check the bucket and the path.")
    path, above = Path(folder.name), []
    if not folder.remote:
        above = [str(parent) for parent in path.parents[:2] if (parent / INFO).is_file()]
    below = []
    for child in folder.glob("*")[:50]:
        with suppress(BadInput, OSError):  # Only a hint is at stake.
            if folder.find(f"{child}/{INFO}") or any(
                name.lower().endswith(HDF5_SUFFIXES) for name in folder.children(child)
            ):
                below.append(folder.shown(child))
    nearby = " or ".join((above + below)[:3])
    cause = "it is a file" if not folder.remote and path.is_file() else f"it has no {INFO} or .hdf5 files"
    hint = f"Did you mean {nearby}?" if nearby else "Give the folder that holds meta/ and data/."
    return BadInput(f"{folder.name}: this is not a dataset or a run, because {cause}. {hint}")


def _similar(missing: Path) -> Path | None:
    """An existing folder that `missing` may be a misspelling of."""
    found = Path(missing.anchor)
    for part in missing.relative_to(missing.anchor).parts:
        if not (found / part).is_dir():
            names = {child.name.lower(): child.name for child in found.glob("*/")}
            close = difflib.get_close_matches(part.lower(), names, n=1, cutoff=0.8)
            if not close:
                return None
            part = names[close[0]]
        found /= part
    return found
