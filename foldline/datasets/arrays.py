"""Named arrays in an `.npz` file, read one at a time and never with pickle."""

import math
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from foldline import limits
from foldline.errors import BadInput
from foldline.storage.folder import File, fetched


class ArrayFile(Mapping[str, NDArray[Any]]):
    """Reads an array each time it is asked for, and keeps neither it nor the file open."""

    def __init__(self, path: Path, limit: limits.Limit = limits.ARRAY) -> None:
        self.path, self._limit = path, limit

    def __getitem__(self, name: str) -> NDArray[Any]:
        with self._archive() as archive, archive.open(f"{name}.npy") as member:
            self._check(name, member, archive.getinfo(f"{name}.npy").file_size)
            member.seek(0)
            return np.lib.format.read_array(member, allow_pickle=False)

    def __contains__(self, name: object) -> bool:
        return name in self._names()

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    def __len__(self) -> int:
        return len(self._names())

    def _check(self, name: str, member: IO[bytes], size: int) -> None:
        """NumPy sets aside all that a header asks for, before it reads any."""
        npy = np.lib.format
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(member) == (1, 0) else npy.read_array_header_2_0
        )
        shape, _, dtype = read_header(member)
        declared = math.prod(shape) * dtype.itemsize
        self._limit.check(max(declared, size), f"{self.path}, '{name}'")
        if declared > size and not dtype.hasobject:
            raise ValueError(f"'{name}' is cut short")

    def _names(self) -> list[str]:
        with self._archive() as archive:
            return [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]

    @contextmanager
    def _archive(self) -> Iterator[zipfile.ZipFile]:
        try:
            with zipfile.ZipFile(self.path) as archive:
                yield archive
        except limits.TooLarge:
            raise
        except (
            OSError,
            EOFError,
            ValueError,
            zipfile.BadZipFile,
            zlib.error,
            RuntimeError,
            TokenError,
        ) as error:
            raise BadInput(
                f"{self.path}: the arrays cannot be read ({error}). Copy or generate the file again."
            ) from error


class RemoteArrays(Mapping[str, NDArray[Any]]):
    """An `ArrayFile` that is fetched when it is first looked into."""

    def __init__(self, file: File) -> None:
        self._file = file

    def __getitem__(self, name: str) -> NDArray[Any]:
        with fetched(self._file) as path:
            return ArrayFile(path)[name]

    def __iter__(self) -> Iterator[str]:
        with fetched(self._file) as path:
            return iter(ArrayFile(path))

    def __len__(self) -> int:
        return len(list(iter(self)))


def write_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Write a compressed `.npz`. Unlike `np.savez`, this takes any name and holds one array at a time."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(arrays, ArrayFile):
        shutil.copyfile(arrays.path, path)
        return
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
