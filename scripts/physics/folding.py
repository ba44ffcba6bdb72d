"""Folding a towel by its corners, once or twice, and peeling the top layer off again."""

from dataclasses import dataclass

import numpy as np

from foldline.sim1.mpm.controls import Surroundings
from foldline.sim1.objects.bending import hinge_angles
from foldline.sim1.objects.body import Cloth
from foldline.sim1.objects.material import Fabric
from foldline.sim1.objects.measures import layer_heights
from foldline.sim1.objects.mesh import ClothMesh, towel
from foldline.sim1.objects.triangles import unit
from foldline.sim1.tabletop import Tabletop
from scripts.physics.bench import Bench, square

SIDE = 0.3  # m
CREASE = 0.03  # m from a folded edge, within which the cloth turns in a loop and has no layers to measure


@dataclass(frozen=True, kw_only=True)
class Fold:
    """Lengths in m."""

    gap: float
    """The widest between the layers, away from the crease."""
    loop: float
    """The widest at the crease."""
    crossings: int
    slide: float
    """The farthest that any of the bottom layer moves as the top one is folded over it."""
    drag: float
    """The same as the top one is peeled back."""


@dataclass(frozen=True, kw_only=True)
class DoubleFold:
    """Lengths in m."""

    height: float
    """Of the highest vertex, which is on a crease."""
    stack: float
    """The highest that the four layers stand, away from the creases."""
    least_gap: float
    """Between any two of them there."""
    creep: float
    """The mean distance that vertices move in the next 5 s."""
    crossings: int


def arc(share: float, axis: int = 1, landing: float = 0.01) -> np.ndarray:
    """The way over a towel, along one of the table's axes."""
    offset = np.array([0, 0, 0.4 * SIDE * np.sin(np.pi * share) + landing * share])
    offset[axis] = SIDE * share
    return offset


def fold(bench: Bench, cloth: Cloth) -> np.ndarray:
    """Fold a square towel in 2 s, and leave it for 1 s."""
    bench.load(cloth, cloth.mesh.laid_flat((0, 0), 0, 1e-3))
    bench.carry((0, round(cloth.vertices**0.5) - 1), arc, 2.0)
    return bench.let_go(1.0)


def fold_and_peel(bench: Bench, vertices: int = 25) -> Fold:
    """Fold the default towel, and unfold it the way it came."""
    cloth = square(SIDE, vertices)
    mesh, folded = cloth.mesh, fold(bench, cloth)
    beyond_crease = (folded[mesh.faces, 1] > folded[:, 1].min() + CREASE).any(axis=1)
    layers = layer_heights(ClothMesh(rest=mesh.rest, faces=mesh.faces[beyond_crease]), folded)

    bottom = mesh.rest[:, 1] > SIDE / 2 + CREASE
    slide = (folded - mesh.laid_flat((0, 0), 0, 1e-3))[bottom, :2]
    back = SIDE - slide[:, 1].mean()  # To where it lies flat again, with the bottom layer where that now is
    bench.carry((0, vertices - 1), lambda share: (arc(1 - share) - (0, SIDE, 0)) * (1, back / SIDE, 1), 2.0)
    return Fold(
        gap=float(np.nanmax(np.diff(layers))),
        loop=float(np.nanmax(np.diff(layer_heights(mesh, folded)))),
        crossings=bench.crossings,
        slide=float(np.linalg.norm(slide, axis=1).max()),
        drag=float(np.linalg.norm(bench.x - folded, axis=1)[bottom].max()),
    )


def double_fold(bench: Bench, crosswise: bool = True) -> DoubleFold:
    """Fold it, and then fold both layers from left to right, or else from the far side to the near."""
    cloth = square(SIDE)
    once = fold(bench, cloth)
    if crosswise:
        bench.carry(25 * np.array([0, 12, 24]), lambda share: arc(share, 0, 0.015), 2.0)
    else:
        reach = np.array([1, -np.ptp(once[:, 1]) / SIDE, 0.5])
        bench.carry([0, 24, 600, 624], lambda share: reach * arc(share, 1, 0.03), 2.0)
    folded = bench.let_go(1.0)

    faces, creased = cloth.mesh.faces, np.abs(hinge_angles(cloth.mesh, folded)) > np.radians(60)
    flat = ~np.isin(faces, cloth.mesh.edges[cloth.mesh.face_edges[creased]]).any(axis=1)
    layers = layer_heights(ClothMesh(rest=cloth.mesh.rest, faces=faces[flat]), folded)
    fourfold = layers[np.isfinite(layers).sum(axis=1) == 4, :4]
    return DoubleFold(
        height=float(folded[:, 2].max()),
        stack=float(fourfold.max()),
        least_gap=float(np.diff(fourfold).min()),
        creep=float(np.linalg.norm(bench.wait(5.0) - folded, axis=1).mean()),
        crossings=bench.crossings,
    )


def crease(bench: Bench, crease_deg: float, apart: float) -> float:
    """Degrees of bend that a weightless strip keeps, from a fold whose layers were `apart` m apart."""
    fabric = Fabric(bending=3e-5, hysteresis=0, crease_deg=crease_deg, damping=6)
    strip = Cloth(mesh=towel(0.05, 0.2, 5, 17), material=fabric)
    across, along = strip.rest.T - np.array([[0], [0.1]])
    turned = np.clip(along / (apart / 2), -np.pi / 2, np.pi / 2)
    beyond = np.abs(along - turned * apart / 2)
    folded = np.column_stack([across, beyond - apart / 2 * np.cos(turned), apart / 2 * np.sin(turned)])
    bench.load(strip, folded, Surroundings(gravity=(0, 0, 0)))
    x = bench.wait(4.0)[2::5]
    return float(np.degrees(np.arccos(np.clip(unit(x[1] - x[0]) @ unit(x[-1] - x[-2]), -1, 1))))


def sleeve_return(bench: Bench, fabric: Fabric) -> float:
    """m by which a cuff goes back outwards in 1.5 s, once its sleeve is folded on to the body and let go."""
    shirt = Tabletop(shape="t_shirt", width=0.52, length=0.39, vertices=32, material=fabric)
    bench.load(shirt.body, shirt.positions())
    cuff = np.flatnonzero(np.linalg.norm(shirt.mesh.rest - (0.035, 0.7 * shirt.length), axis=1) < 0.012)
    bench.wait(0.2)
    bench.carry(cuff, lambda share: arc(share, 0, 0.03) / 2, 1.2)
    return float((bench.x - bench.let_go(1.5))[cuff, 0].mean())
