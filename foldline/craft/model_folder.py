"""Where a model may be saved."""

import os
from collections.abc import Callable
from pathlib import Path

from foldline.atomic import CLUTTER
from foldline.errors import BadInput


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
        (names := {path.name for path in folder.iterdir()} - CLUTTER) and not is_earlier(names)
    ):
        raise BadInput(f"{folder}: this holds something other than {what}. Choose a new or empty folder.")
