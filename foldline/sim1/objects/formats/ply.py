"""Stanford PLY. trimesh's reader cannot take binary files that mix triangles and quads, as Blender's do."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from foldline import limits
from foldline.errors import BadInput
from foldline.sim1.arrays import Floats
from foldline.sim1.objects.formats.soup import Soup, cut_short, from_polygons
from foldline.sim1.objects.triangles import Indices

_TYPES = {"char": "int8", "uchar": "uint8", "short": "int16", "ushort": "uint16"}
_TYPES |= {"int": "int32", "uint": "uint32", "float": "float32", "double": "float64"}
_UV_NAMES = [("s", "t"), ("u", "v"), ("texture_u", "texture_v")]


class _Property(NamedTuple):
    name: str
    item: np.dtype
    size: np.dtype | None
    """The type of a list's length."""


class _Column(NamedTuple):
    values: Floats
    sizes: Indices
    """How many of the values each row has."""


def read_ply(path: Path) -> Soup:
    """Text or binary. Texture images are not opened."""
    data = path.read_bytes()
    if not data.startswith(b"ply"):
        raise BadInput("it does not start as a PLY file does. Check its suffix, or export it again.")
    if not (end := re.search(rb"end_header *\r?\n", data)):
        raise cut_short("its header has no end")
    form, elements = _header(data[: end.start()].decode("latin-1"))
    limits.MESH_FACES.check(
        max((count for name, count, _ in elements if name in ("vertex", "face")), default=0)
    )
    body = data[end.end() :]
    if form == "ascii":  # From here on, text is a binary file of nothing but doubles.
        body = np.array(body.split(), np.float64).tobytes()
    offset, tables = 0, {}
    for name, count, properties in elements:
        tables[name], offset = _element(body, offset, count, properties)

    vertex, face = tables["vertex"], tables.get("face", {})
    points = np.column_stack([vertex[axis].values for axis in "xyz"])
    listed = face.get("vertex_indices") or face.get("vertex_index") or _Column(np.empty(0), np.empty(0, int))
    corners = listed.values.astype(np.int64)
    uv = np.full((len(corners), 2), np.nan)
    for u, v in _UV_NAMES:
        if u in vertex and v in vertex:
            uv = np.column_stack([vertex[u].values, vertex[v].values]).take(corners, axis=0, mode="clip")
    if "texcoord" in face and np.array_equal(face["texcoord"].sizes, 2 * listed.sizes):
        uv = face["texcoord"].values.reshape(-1, 2)
    return from_polygons(points, corners, listed.sizes, uv)


def _header(text: str) -> tuple[str, list[tuple[str, int, list[_Property]]]]:
    form = ""
    elements: list[tuple[str, int, list[_Property]]] = []

    def dtype(name: str) -> np.dtype:
        if form == "ascii":
            return np.dtype(np.float64)
        return np.dtype(_TYPES.get(name, name)).newbyteorder(">" if form == "binary_big_endian" else "<")

    for line in text.splitlines():
        match line.split():
            case ["format", form, _]:
                pass
            case ["element", name, count]:
                elements.append((name, int(count), []))
            case ["property", "list", size, item, name]:
                elements[-1][2].append(_Property(name, dtype(item), dtype(size)))
            case ["property", item, name]:
                elements[-1][2].append(_Property(name, dtype(item), None))
    return form, elements


def _element(
    body: bytes, offset: int, count: int, properties: list[_Property]
) -> tuple[dict[str, _Column], int]:
    """Read `count` rows, in runs of rows whose lists are of like lengths. Returns the next offset too."""
    runs, left, guess = [], count, count
    while left > 0 and properties:
        row = _row_type(body, offset, properties)
        rows = np.frombuffer(body, row, min(left, guess, (len(body) - offset) // row.itemsize), offset)
        for name in (f"{p.name} size" for p in properties if p.size is not None):
            rows = rows[: np.append(rows[name] != rows[name][0], True).argmax()]
        runs.append(rows)
        offset, left, guess = offset + rows.nbytes, left - len(rows), 2 * len(rows)

    def column(name: str) -> _Column:
        values = np.concatenate([np.empty(0), *(rows[name].ravel() for rows in runs)])
        widths = np.array([rows[name].shape[1] for rows in runs], np.int64)
        return _Column(values, np.repeat(widths, [len(rows) for rows in runs]))

    return {p.name: column(p.name) for p in properties}, offset


def _row_type(body: bytes, offset: int, properties: list[_Property]) -> np.dtype:
    fields = []
    for name, item, size in properties:
        length = 1
        if size is not None:
            fields.append((f"{name} size", size, (1,)))
            if offset + size.itemsize <= len(body):
                length = int(np.frombuffer(body, size, 1, offset)[0])
            offset += size.itemsize
        fields.append((name, item, (length,)))
        offset += length * item.itemsize
        if offset > len(body):
            raise cut_short("it holds fewer rows than its header promises")
    return np.dtype(fields)
