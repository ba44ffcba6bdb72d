"""A folder on this machine."""

import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from foldline.datasets.storage.folder import File, Folder
from foldline.errors import BadInput

# People link these to a larger disk or to a cache. Metadata may name a camera's folder or change a path
# template, but it cannot aim them at a file that is not named as an episode's files are.
_USUAL = re.compile(
    r"""(data|videos?|images|meta/episodes)(/[^/]+){0,3}
        /((episode|ep|file|chunk|frame)[_-]?)?\d+\.(parquet|mp4|png|jpe?g)
    | (meta|calibration|instructions)(/[^/]+){0,3}\.(jsonl?|parquet)
    | side/episode_\d+\.npz
    | (data/)?[^/]+\.(hdf5|h5)
    | aloha\.toml | run\.json | ((data/)?episode|(expanded_)?instruction)[^/]*\.(json|txt)""",
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True, slots=True)
class LocalFile(File):
    """Its name is its path."""

    def fetch(self) -> Path:
        return Path(self.name)

    def open(self) -> BinaryIO:
        return self.fetch().open("rb")


class LocalFolder(Folder):
    """A symbolic link may leave the folder only at a usual place, or for the Hub cache's blobs."""

    remote = False

    def __init__(self, root: Path) -> None:
        super().__init__(str(root.absolute()))
        real = Path(os.path.realpath(root))
        self._allowed = tuple(str(folder).rstrip(os.sep) + os.sep for folder in (real, *_blob_stores(real)))

    def children(self, relative: str = "") -> list[str]:
        try:
            return [child.name for child in Path(self.name, relative).iterdir()]
        except PermissionError:
            raise
        except (OSError, UnicodeError):
            return []

    def _file(self, relative: str) -> File | None:
        try:
            status = (path := Path(self.name, relative)).stat()
        except PermissionError:
            raise
        except (OSError, UnicodeError):  # It is missing, or no file could have such a name.
            return None
        if not stat.S_ISREG(status.st_mode):
            return None
        inside = ((real := os.path.realpath(path)) + os.sep).startswith(self._allowed)
        if not inside and not _USUAL.fullmatch(relative):
            raise BadInput(
                f"{path}: a symbolic link leads from here to {real}, outside the dataset's folder. Put the "
                "files themselves in the folder, as `cp -rL` does, or hard links to them."
            )
        return LocalFile(name=str(path), size=status.st_size)


def _blob_stores(folder: Path) -> list[Path]:
    """In CACHE/datasets--OWNER--NAME/snapshots/COMMIT, files are links to the dataset's or cache's blobs."""
    for parent in folder.parents:
        if parent.name == "snapshots" and parent.parent.name.startswith("datasets--"):
            return [parent.parent / "blobs", parent.parent.parent / "blobs"]
    return []
