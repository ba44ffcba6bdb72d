"""Cusick's drape test: a disc of cloth hangs over a smaller round support, and is seen from above."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.signal import find_peaks
from scipy.spatial import Delaunay

from foldline.sim1.mpm.controls import Colliders
from foldline.sim1.objects.body import Cloth
from foldline.sim1.objects.material import Fabric
from foldline.sim1.objects.mesh import ClothMesh
from scripts.physics.bench import MID_AIR, Bench

DISC, SUPPORT = 0.15, 0.09  # m of radius
CAMERA_HEIGHT, FIELD_OF_VIEW = 0.7, 0.5  # m and rad
DENSITIES = {
    "viscose_white": 0.213,
    "cotton_white": 0.059,
    "cotton_pink": 0.114,
    "cotton_blue": 0.192,
    "wool_red": 0.274,
}
"""kg/m² of Gong, Mao and Wang's fabrics, by their folders."""
_HALF_VIEW = CAMERA_HEIGHT * np.tan(FIELD_OF_VIEW / 2)
_RINGS, _HELD_RADIUS = 11, 0.075
_LEAST_FOLD = 0.002  # m by which the outline stands out
_PIXELS = 1024


@dataclass(frozen=True, kw_only=True)
class Drape:
    """What a silhouette shows."""

    coefficient: float
    """The share of the overhanging ring that it covers."""
    folds: int

    @classmethod
    def of(cls, silhouette: NDArray[np.bool_]) -> Self:
        """From a square picture."""
        half = len(silhouette) / 2
        area = silhouette.mean() * (2 * _HALF_VIEW) ** 2
        polar = cv2.warpPolar(
            silhouette.astype(np.float32), (1024, 360), (half - 0.5,) * 2, half, cv2.INTER_LINEAR
        )
        radii = polar.mean(axis=1) * _HALF_VIEW
        from_a_valley = np.append(np.roll(radii, -radii.argmin()), radii.min())
        return cls(
            coefficient=float((area / np.pi - SUPPORT**2) / (DISC**2 - SUPPORT**2)),
            folds=len(find_peaks(from_a_valley, prominence=_LEAST_FOLD)[0]),
        )


def _ring(rng: np.random.Generator) -> ClothMesh:
    """The disc without its middle, which only lies on the support. Vertices are numbered from the inside."""
    places = []
    for radius in np.linspace(_HELD_RADIUS, DISC, _RINGS):
        count = round(2 * np.pi * radius / 0.0085)
        places.append(radius * np.exp(2j * np.pi * (np.arange(count) + rng.random()) / count))
    rest = np.concatenate(places).view(float).reshape(-1, 2)
    faces = Delaunay(rest).simplices
    return ClothMesh(rest=rest, faces=faces[faces.max(axis=1) >= len(places[0])].astype(np.int32))


def hang(bench: Bench, density: float, bending: float, seed: int) -> NDArray[np.bool_]:
    """The silhouette of the default cloth with this weight and stiffness. The seed turns the mesh's rings."""
    mesh, fabric = _ring(np.random.default_rng(seed)), Fabric(density=density, bending=bending, damping=5)
    bench.load(Cloth(mesh=mesh, material=fabric), np.pad(mesh.rest, ((0, 0), (0, 1))), MID_AIR)
    bench.hold(np.flatnonzero(np.linalg.norm(mesh.rest, axis=1) < _HELD_RADIUS + 1e-6))
    rim, wire = [], 0.002
    middle = SUPPORT - wire - fabric.thickness / 2
    for angle in np.linspace(0, 2 * np.pi, 48, endpoint=False):
        centre = middle * np.cos(angle), middle * np.sin(angle), middle - SUPPORT
        rim.append(Colliders.one(centre, (0, middle * np.pi / 48, 0), wire, friction=0.5, turn=(0, 0, angle)))
    bench.solver.set_colliders(0, Colliders.joined(rim))
    x = bench.wait(2.0)

    pixels = (x[:, :2] / (1 - x[:, 2:] / CAMERA_HEIGHT) / _HALF_VIEW + 1) * _PIXELS / 2
    picture = np.zeros((_PIXELS, _PIXELS), np.uint8)
    cv2.circle(picture, (_PIXELS // 2,) * 2, round(SUPPORT / _HALF_VIEW * _PIXELS / 2), 1, -1)
    for corners in pixels[mesh.faces].astype(np.int32):
        cv2.fillConvexPoly(picture, corners, 1)
    return picture > 0


def fit_bending(bench: Bench, density: float, coefficient: float) -> float:
    """N·m, by bisection of its logarithm."""
    low, high = 1e-7, 1e-3
    for _ in range(8):
        middle = (low * high) ** 0.5
        if Drape.of(hang(bench, density, middle, 0)).coefficient < coefficient:
            low = middle
        else:
            high = middle
    return float((low * high) ** 0.5)


def compare(bench: Bench, folder: Path, out: Path) -> Iterator[str]:
    """Fit to every other sample, and hang three new meshes. `out` gets those beside three of the rest."""
    rows = []
    for name, density in DENSITIES.items():
        real = [cv2.imread(str(path))[..., 0] < 128 for path in sorted((folder / name).glob("*.jpg"))]
        bending = fit_bending(
            bench, density, float(np.mean([Drape.of(one).coefficient for one in real[::2]]))
        )
        ours = [hang(bench, density, bending, seed) for seed in (1, 2, 3)]
        sides = []
        for drapes in ([Drape.of(one) for one in each] for each in (ours, real[1::2])):
            coefficients, folds = [one.coefficient for one in drapes], [one.folds for one in drapes]
            sides.append(
                f"{np.mean(coefficients):.3f} ({min(coefficients):.3f} to {max(coefficients):.3f}), "
                f"{min(folds)} to {max(folds)} folds"
            )
        yield f"{name}: {1e6 * bending:.2g} µN·m gives {sides[0]}; the real rest have {sides[1]}"
        rows.append([cv2.resize(~one * np.uint8(255), (200, 200)) for one in (*real[1:6:2], *ours)])
    out.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(out / "drapes.png"), np.block(rows))
