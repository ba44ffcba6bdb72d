"""What every format's reader returns."""

from dataclasses import dataclass

import numpy as np

from foldline import limits
from foldline.errors import BadInput
from foldline.sim1.arrays import Floats
from foldline.sim1.objects.polygons import triangulate
from foldline.sim1.objects.triangles import Indices


@dataclass(frozen=True, kw_only=True, eq=False)
class Soup:
    """Triangles whose indices are in range. Nothing else about them is known."""

    points: Floats
    """[V, 3] in the file's units."""
    faces: Indices
    """[F, 3]."""
    uv: Floats
    """[F, 3, 2] texture coordinates, NaN where there are none."""


def from_polygons(points: Floats, corners: Indices, sizes: Indices, uv: Floats) -> Soup:
    """`corners` [N] and `uv` [N, 2] list polygons of `sizes` corners one after another."""
    if len(wrong := corners[(corners < 0) | (corners >= len(points))]):
        raise BadInput(
            f"a face uses a vertex beyond the {len(points)} that it has ({len(wrong)} times), so it is "
            "damaged or cut short. Export it again."
        )
    limits.POLYGON.check(int(sizes.max(initial=0)))
    limits.MESH_FACES.check(max(len(points), len(sizes)))
    triangles = triangulate(np.nan_to_num(points, posinf=0, neginf=0)[corners], sizes)
    return Soup(points=points, faces=corners[triangles], uv=uv[triangles])


def cut_short(evidence: str) -> BadInput:
    return BadInput(f"it is cut short: {evidence}. Copy or export it again.")
