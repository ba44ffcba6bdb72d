"""Reading arrays from an HDF5 file without letting it name other files, or ask for all the memory."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from foldline import limits
from foldline.errors import BadInput
from foldline.storage.files import refuse_lfs_pointer
from foldline.storage.folder import File

_MOST_LINKS = 16


class Recording:
    """An open episode file."""

    def __init__(self, root: h5py.File, name: str) -> None:
        self._root, self.name = root, name

    def attribute_names(self, group: str = "") -> list[str]:
        """Those of the file, or of a group in it."""
        node = self._node(group)
        return [] if node is None else [name for name in node.attrs if isinstance(name, str)]

    def attribute(self, key: str, group: str = "") -> Any:
        """One number, flag or piece of text from the attributes, or None. Of several texts, the first."""
        if (node := self._node(group)) is None or key not in node.attrs:
            return None
        stored = node.attrs.get_id(key)
        if stored.shape is None or (count := math.prod(stored.shape)) < 1:
            return None
        if count > 1 and stored.dtype.kind not in "SO":
            return None
        value = np.asarray(node.attrs[key]).item(0)
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def text(self, path: str) -> list[object]:
        """The cells of an array of text, which may be a single one. Any other array gives none."""
        array = self._node(path)
        if not isinstance(array, h5py.Dataset) or not array.size or not h5py.check_string_dtype(array.dtype):
            return []
        self._check_storage(array, path)
        limits.SETTINGS.check(array.size * array.dtype.itemsize, f"{self.name}, {path}")
        return list(np.ravel(array[()]).tolist())

    def names(self, path: str) -> list[str]:
        """What a group holds. Nothing, if there is no such group."""
        group = self._node(path)
        return [name for name in group if isinstance(name, str)] if isinstance(group, h5py.Group) else []

    def array(self, path: str) -> h5py.Dataset | None:
        """An array with a row for each frame, none of it read yet."""
        array = self._node(path)
        if not isinstance(array, h5py.Dataset) or not array.shape:
            return None
        limits.FRAMES.check(len(array), f"{self.name}, {path}")
        self._check_storage(array, path)
        return array

    def _check_storage(self, array: h5py.Dataset, path: str) -> None:
        if array.is_virtual or array.external:
            raise self._elsewhere(path, "a virtual dataset" if array.is_virtual else "stored externally")
        where = f"{self.name}, {path}"
        limits.BLOCK.check(math.prod(array.chunks or (1,)) * array.dtype.itemsize, where)
        properties = array.id.get_create_plist()
        for code, *_ in map(properties.get_filter, range(properties.get_nfilters())):
            if not h5py.h5z.filter_avail(code):
                raise BadInput(
                    f"{where} is packed with HDF5 filter {code}, which is not installed. "
                    "Set HDF5_PLUGIN_PATH, or unpack the file with `h5repack -f NONE`."
                )

    def numbers(self, path: str) -> NDArray[Any] | None:
        """All of a numeric array."""
        if (array := self.array(path)) is None:
            return None
        if array.dtype.kind not in "biuf":
            raise BadInput(f"{self.name}: {path} holds {array.dtype}, not numbers. Convert the file again.")
        limits.JOINTS.check(math.prod(array.shape[1:]), f"{self.name}, {path}")
        limits.BLOCK.check(8 * array.size, f"{self.name}, {path}")
        return np.asarray(array[()], array.dtype.newbyteorder("="))

    def _node(self, path: str) -> h5py.Group | h5py.Dataset | None:
        """Each link is looked at before it is followed: HDF5 would open any file that one names."""
        node, parts, followed = self._root, path.split("/"), 0
        while parts:
            if (part := parts.pop(0)) in ("", "."):
                continue
            link = node.get(part, getlink=True) if isinstance(node, h5py.Group) else None
            if isinstance(link, h5py.ExternalLink):
                raise self._elsewhere(path, f"a link to '{link.filename}'")
            if link is None or followed > _MOST_LINKS:
                return None
            if isinstance(link, h5py.SoftLink):
                node = self._root if link.path.startswith("/") else node
                parts, followed = link.path.split("/") + parts, followed + 1
            else:
                node = node[part]
        return node

    def _elsewhere(self, path: str, how: str) -> BadInput:
        return BadInput(
            f"{self.name}: {path} is {how}, which could lead outside the dataset's folder. "
            "Copy its values into the file itself."
        )


@contextmanager
def open_recording(file: File, episode: str, *, whole: bool = False) -> Iterator[Recording]:
    """Open a file, reporting damage met inside the block. Unless `whole`, only what is read is fetched."""
    try:
        # Given a handle and not a path, HDF5 takes no lock, which read-only and network disks refuse.
        with file.fetch().open("rb") if whole else file.open() as handle:
            refuse_lfs_pointer(handle, file.name)
            with h5py.File(handle, "r") as root:
                yield Recording(root, file.name)
    except BadInput as error:
        raise type(error)(f"{error} It holds episode {episode}.") from error
    except Exception as error:  # h5py turns HDF5's errors into seven types, and passes on the handle's own.
        cause = str(error).partition("\n")[0].rstrip(". ")
        raise BadInput(
            f"{file.name}: the HDF5 file is truncated, damaged or out of reach ({cause}). "
            f"Copy or download it again. It holds episode {episode}."
        ) from error
