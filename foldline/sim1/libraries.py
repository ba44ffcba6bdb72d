"""Letting Taichi find CUDA's driver. It asks only for `libcuda.so`, which WSL2 and many containers lack."""

import ctypes
import os
import struct


def alias(name: str, library: str) -> None:
    """Have `name` load `library` in this Linux process, unless it already loads or `library` does not.

    The loader's search path is fixed as a process starts. But it first looks among the libraries that it has
    loaded, so it is given an empty one of that name, which depends on the real one.
    """
    if _loads(name) or not _loads(library):
        return
    os.write(file := os.memfd_create(name), _empty_library(name, library))
    ctypes.CDLL(f"/proc/self/fd/{file}")  # It stays open: the loader would take another's path for this one.


def _loads(name: str) -> bool:
    try:
        ctypes.CDLL(name)
    except OSError:
        return False
    return True


def _empty_library(name: str, needed: str) -> bytes:
    """An x86-64 ELF library: its header, three segments, a dynamic section, no symbols, and names."""
    dynamic, symbols, names = 232, 328, 352
    text = f"\0{name}\0{needed}\0".encode()
    size = names + len(text)
    header = struct.pack(
        "<4s4B8xHHIQQQI6H", b"\x7fELF", 2, 1, 1, 0, 3, 62, 1, 0, 64, 0, 0, 64, 56, 3, 0, 0, 0
    )
    stack = 0x6474E551, 0, 0, 16
    segments = [(1, 0, size, 4096), (2, dynamic, symbols - dynamic, 8), stack]
    entries = [(1, len(name) + 2), (14, 1), (5, names), (10, len(text)), (6, symbols), (0, 0)]
    return b"".join(
        [
            header,
            *(
                struct.pack("<II6Q", kind, 6, at, at, at, span, span, align)
                for kind, at, span, align in segments
            ),
            *(struct.pack("<2Q", *entry) for entry in entries),
            bytes(names - symbols),
            text,
        ]
    )
