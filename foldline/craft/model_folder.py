"""Where a model may be saved, and which episodes it learned from."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from foldline.datasets import Episode, read_text
from foldline.datasets.identity import signature
from foldline.errors import BadInput
from foldline.storage import manifest

_FITTED = "fitted.txt"


def check_model_place(folder: Path, what: str, is_earlier: Callable[[set[str]], bool]) -> None:
    """Refuse a path that cannot be made, or where saving would delete anything but an earlier `what`.

    `is_earlier` tells that from the names in the folder, less what a file manager leaves there.
    """
    if not folder.exists():
        # Found only when saving, this would cost the whole training.
        above = next(parent for parent in folder.absolute().parents if parent.exists())
        if not above.is_dir() or not os.access(above, os.W_OK):
            raise BadInput(
                f"{folder}: this cannot be made, as {above} is no writable folder. Choose another."
            )
    elif not folder.is_dir() or (
        (names := {path.name for path in folder.iterdir() if manifest.counts(path.name)} - {_FITTED})
        and not is_earlier(names)
    ):
        raise BadInput(f"{folder}: this holds something other than {what}. Choose a new or empty folder.")
    manifest.check_folder(folder)


def write_fitted(folder: Path, episodes: Iterable[Episode]) -> None:
    """Note a finished model's episodes by their signatures, so that they never score what it restyles."""
    if not (folder / manifest.FILE).exists():  # A user's back end writes none.
        manifest.record(folder)
    manifest.write_text(folder / _FITTED, "".join(f"{signature(episode)}\n" for episode in episodes))


def read_fitted(folder: Path) -> list[str] | None:
    """Those signatures. None if the model does not say."""
    return read_text(folder / _FITTED).split() if (folder / _FITTED).is_file() else None
