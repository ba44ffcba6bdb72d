"""Finding the dataset that a user means by a folder, a run or a Hub id."""

import difflib
import re
from pathlib import Path

from foldline.datasets.episode import Dataset
from foldline.datasets.lerobot.layout import INFO
from foldline.datasets.lerobot.reader import read_lerobot
from foldline.errors import BadInput

_HUB_ID = re.compile(r"([A-Za-z0-9][\w-]*)/\w[\w.-]*", re.ASCII)
_FOLDER_NAMES = {"data", "dataset", "datasets", "examples", "out", "output", "outputs", "run", "runs", "tmp"}
_FILE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".json", ".toml", ".zip", ".hdf5", ".h5", ".npz")


def open_dataset(source: str | Path, *, videos: bool = True) -> Dataset:
    """Open a LeRobot folder, a run folder's export, or a Hub dataset id given as a string.

    Without `videos`, none are downloaded or checked, and episodes have no pictures.
    """
    if not str(source).strip():
        raise BadInput("The dataset's path is empty. Give a LeRobot folder, a run folder or a Hub id.")
    folder = _download(str(source), videos) if is_hub_id(source) else Path(source).expanduser()
    return read_lerobot(_dataset_folder(folder).absolute(), videos=videos)


def is_hub_id(source: str | Path) -> bool:
    """Whether `source` is text like `owner/name` that is unlikely to be a path, even a mistyped one."""
    match = _HUB_ID.fullmatch(source) if isinstance(source, str) else None
    if not match or match[0].lower().endswith(_FILE_SUFFIXES) or match[1].lower() in _FOLDER_NAMES:
        return False
    return not Path(match[1]).exists() and _similar(Path(source)) is None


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


def _dataset_folder(folder: Path) -> Path:
    if (folder / INFO).is_file():
        return folder
    if (folder / "run.json").is_file():
        if (folder / "dataset" / INFO).is_file():
            return folder / "dataset"
        raise BadInput(
            f"{folder}: this run is unfinished, so it has no dataset yet. "
            "Run the same `foldline generate` command again to finish it."
        )
    if not folder.exists():
        similar = _similar(folder)
        hint = f"Did you mean {similar}?" if similar else "Give a LeRobot folder, a run folder or a Hub id."
        raise BadInput(f"{folder}: there is no such folder. {hint}")
    above = [parent for parent in folder.absolute().parents[:2] if (parent / INFO).is_file()]
    below = sorted(path.parents[1] for path in folder.glob(f"*/{INFO}"))
    nearby = " or ".join(map(str, (above + below)[:3]))
    cause = f"it has no {INFO}" if folder.is_dir() else "it is a file"
    hint = f"Did you mean {nearby}?" if nearby else "Give the folder that holds meta/ and data/."
    raise BadInput(f"{folder}: this is not a LeRobot dataset or a run, because {cause}. {hint}")


def _download(repo_id: str, videos: bool) -> Path:
    import huggingface_hub

    patterns = ["meta/*", "data/*", *(["videos/*", "images/*"] if videos else [])]
    try:
        return Path(huggingface_hub.snapshot_download(repo_id, repo_type="dataset", allow_patterns=patterns))
    except Exception as error:  # The types depend on which HTTP library this version of the client uses.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise BadInput(
            f"{repo_id}: there is no such folder, and the Hugging Face Hub did not supply it ({cause}). "
            "Check the name and the connection. For a private dataset, run `hf auth login`."
        ) from error
