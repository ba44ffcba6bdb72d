"""A flat folder as bytes, which is how work travels: workers and the driver need no shared disk."""

from pathlib import Path

from foldline.storage.atomic import new_folder

PackedFolder = dict[str, bytes]


def pack(folder: Path) -> PackedFolder:
    """Read every file in `folder`."""
    return {path.name: path.read_bytes() for path in sorted(folder.iterdir()) if path.is_file()}


def unpack(packed: PackedFolder, folder: Path) -> Path:
    """Make `folder`, whole or not at all."""
    with new_folder(folder) as scratch:
        for name, contents in packed.items():
            (scratch / Path(name).name).write_bytes(contents)
    return folder
