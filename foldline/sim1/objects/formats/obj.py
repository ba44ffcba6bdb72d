"""Wavefront OBJ. trimesh's reader fans concave polygons, and takes half a file for a whole one."""

import io
from pathlib import Path

import numpy as np

from foldline import limits
from foldline.errors import BadInput
from foldline.sim1.objects.formats.soup import Soup, cut_short, from_polygons


def read_obj(path: Path) -> Soup:
    """Every object and group in the file. Material libraries are not opened."""
    text = path.read_text(encoding="utf-8-sig", errors="replace").replace("\\\n", " ")
    for keyword in ("v", "f"):
        limits.MESH_FACES.check(text.count(f"\n{keyword} ") + text.count(f"\n{keyword}\t"))
    points: list[tuple[float, float, float]] = []
    uv: list[tuple[float, float]] = []
    corners, uv_corners, sizes = [], [], []
    line = ""
    for number, line in enumerate(io.StringIO(text), start=1):
        try:
            match line.partition("#")[0].split():
                case ["v", x, y, z, *_]:
                    points.append((float(x), float(y), float(z)))
                case ["vt", u, *others]:
                    uv.append((float(u), float(others[0]) if others else 0))
                case ["f", *words] if len(words) >= 3:
                    sizes.append(len(words))
                    for word in words:
                        vertex, texture, *_ = *word.split("/"), ""
                        corners.append(_from_zero(int(vertex), len(points)))
                        uv_corners.append(_from_zero(int(texture or 0), len(uv)))
                case ["v" | "f", *_]:
                    raise ValueError(line)
        except ValueError:
            if not line.endswith("\n"):
                raise cut_short(f"it ends in the middle of line {number}") from None
            raise BadInput(
                f"line {number} is not valid OBJ: {line.rstrip()[:60]!r}. Export it again."
            ) from None

    # OBJ has no counts to check, so this is the only sign of a cut between two numbers.
    if line.strip() and not line.endswith("\n") and len(set(corners)) < len(points):
        raise cut_short("its last line has no line end, and some vertices have no faces")
    table, rows = np.array([*uv, (np.nan, np.nan)]), np.array(uv_corners, np.int64)
    return from_polygons(
        np.array(points).reshape(-1, 3),
        np.array(corners, np.int64),
        np.array(sizes, np.int64),
        table[np.clip(rows, -1, len(uv))],
    )


def _from_zero(index: int, count: int) -> int:
    """OBJ counts from 1, or back from the latest."""
    return index + count if index < 0 else index - 1
