"""From an object to the arrays that the solver starts with."""

import functools
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldline.sim1.arrays import Floats
from foldline.sim1.devices import Method
from foldline.sim1.mpm.laws import DIRECTOR_THICKNESS
from foldline.sim1.mpm.state import BRANCHES, ROPE_PATCH_SHIFT
from foldline.sim1.mpm.time_step import CENTRE_SHARE, TimeStep
from foldline.sim1.objects.bending import bending_matrix
from foldline.sim1.objects.body import Body, Cloth, Rope, curvatures, untwisted_frames

# Cubic cells hold layers 13 mm apart, and lower cells than these damp a swing more.
CELL_HEIGHT = 3.5e-3  # m. Folded layers lie about one and a half cells apart.
_FLATTEST = 12  # A cell's width over its height. With more, a large cloth would need too many.
ROPE_CELL = 0.7  # Segments. With a vertex a cell, the grid is blind to a zigzag, and a taut rope rattles.
LAYER_THICKNESS = 2e-3  # m
LAYER_FRICTION = 0.3
LAYER_CLEARANCE = 0.5e-3  # m


_bending_of = functools.lru_cache(maxsize=1)(bending_matrix)  # A calibration loads one mesh again and again.


@dataclass(frozen=True, kw_only=True, eq=False)
class Loaded:
    """One world. The tables are keyed by the members of the structs in `state.py`."""

    world: dict[str, Any]
    particle: dict[str, Any]
    element: dict[str, Any]
    segment: dict[str, Any] = field(default_factory=dict)
    rows: dict[str, NDArray[Any]]
    """By the name of a field of `State`."""


def loaded(body: Body, x: Floats, v: Floats, method: Method, stepping: TimeStep) -> Loaded:
    """`body`, with its vertices at `x` [V, 3] and moving at `v` [V, 3]."""
    one = _rope(body, x, v) if isinstance(body, Rope) else _cloth(body, x, v, method)
    material = body.material
    one.world.update(
        on_grid=method == "mpm",
        vertices=body.vertices,
        elements=len(body.elements),
        particles=len(one.particle["x"]),
        edges=len(one.rows["edge"]),
        bending=material.bending,
        density=material.density,
        air_drag=material.air_drag,
        damping=material.damping,
        table_friction=material.table_friction,
        per_cell=1 / one.world["cell"],
        good_until=-1,
        liveliness=np.linalg.norm(np.ptp(v, axis=0)),
        look_ahead=stepping.look_ahead,
    )
    one.rows.update(stage=stepping.table())
    one.particle.update(v_fourth=1)
    one.element.update(corners=body.elements)
    return one


def _cloth(cloth: Cloth, x: Floats, v: Floats, method: Method) -> Loaded:
    mesh, fabric = cloth.mesh, cloth.material
    face_mass = fabric.density * mesh.areas
    mass, corners = np.bincount(mesh.faces.ravel(), np.repeat(face_mass, 3)) / 3, x[mesh.faces]
    edges = mesh.edges[_in_clusters(x[mesh.edges].mean(axis=1))]
    if method == "mpm":
        mass = np.concatenate([(1 - CENTRE_SHARE) * mass, CENTRE_SHARE * face_mass])
        x, v = (np.concatenate([each, each[mesh.faces].mean(axis=1)]) for each in (x, v))
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    bending, height = _bending_of(mesh), np.clip(CELL_HEIGHT, mesh.spacing / _FLATTEST, mesh.spacing)
    # Short of the distance between neighbours, so that a flat cloth has no pairs.
    margin = max(0.6 * mesh.spacing - LAYER_THICKNESS, LAYER_THICKNESS / 2)
    return Loaded(
        world={
            "stiffness": (fabric.weft, fabric.warp, fabric.shear),
            "self_friction": LAYER_FRICTION,
            "thickness": LAYER_THICKNESS,
            "clearance": LAYER_CLEARANCE,
            "parting_speed": 0.2,
            "cell": np.array([mesh.spacing, mesh.spacing, height]),
            "layer_inertia": 0.5 * fabric.density * height**2 / DIRECTOR_THICKNESS,
            "patch_shift": 30,
            "margin": margin,
            # Two features within the margin have corners this near, even if they are stretched by a tenth.
            "crowd_reach": np.hypot(LAYER_THICKNESS + margin, 1.1 * mesh.edge_lengths.max() / np.sqrt(2)),
        },
        particle={"x": x, "v": v, "mass": mass},
        element={
            "size": mesh.areas,
            "rest_inverse": np.linalg.inv(mesh.spans),
            "director": normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30),
        },
        rows={
            "edge": edges,
            "clustered": _in_clusters(x[: cloth.vertices]),
            "vertex_edge": np.unique(edges.ravel(), return_index=True)[1] // 2,
            "bend_start": bending.indptr,
            "bend_vertex": bending.indices,
            "bend_stiffness": fabric.bending * bending.data,
        },
    )


def _rope(rope: Rope, x: Floats, v: Floats) -> Loaded:
    cord, lengths = rope.material, np.diff(rope.arc)
    joint_lengths = (lengths[:-1] + lengths[1:]) / 2 if rope.joint_lengths is None else rope.joint_lengths
    frames = untwisted_frames(x)
    tangents = frames[:, 0]
    turns = curvatures(np.cumsum(np.vstack([(0, 0, 0), tangents]), axis=0))  # Over segments of unit length

    def in_frames(axes: Floats) -> Floats:
        return np.pad(np.einsum("jnd,jd->jn", frames[1:, 1:], axes), ((0, 1), (0, 0)))

    # A rope that was coiled rolls until its coil lies along the way that it is bent.
    overall = in_frames(turns).sum(axis=0) + np.array([1e-3, 0])
    coil = cord.rest_curvature * overall / np.linalg.norm(overall)
    return Loaded(
        world={
            "rope": True,
            "stiffness": cord.stretch,
            "twist": cord.twist,
            "stuck_bending": cord.stuck_bending,
            "slip_curvature": cord.slip_curvature,
            "creep_rate": cord.creep_rate,
            "self_friction": cord.self_friction,
            "thickness": cord.diameter,
            "clearance": cord.diameter / 2,
            # A tight knot wedges its strands into each other with many times the rope's tension.
            "parting_speed": 2.0,
            "neighbours": 1 + int(1.2 * cord.diameter / lengths.min()),
            "cell": np.full(3, ROPE_CELL * rope.spacing),
            "patch_shift": ROPE_PATCH_SHIFT,
            "margin": max(0.9 * rope.spacing - cord.diameter, cord.diameter / 2),
        },
        particle={"x": x, "v": v, "mass": cord.density * np.convolve(lengths, [0.5, 0.5])},
        element={"size": lengths, "director": frames[:, 1]},
        segment={
            "tangent": tangents,
            "per_joint_length": np.append(1 / joint_lengths, 0),
            "rest_curvature": coil + (0 if rope.kinks is None else in_frames(rope.kinks)),
            "unstuck": in_frames(turns / joint_lengths[:, None]),
        },
        rows={"edge": rope.elements[:, :2]},
    )


def _in_clusters(points: Floats) -> NDArray[np.intp]:
    """An order in which each aligned run of a power of two lies close together: the leaves of a k-d tree."""
    size = max(BRANCHES, 1 << (len(points) - 1).bit_length())
    order, padded = np.arange(size), np.pad(points, ((0, size - len(points)), (0, 0)), mode="edge")
    while size > BRANCHES:
        blocks = order.reshape(-1, size)
        widest = np.ptp(padded[blocks], axis=1).argmax(axis=1)
        keys = np.where(blocks < len(points), padded[blocks, widest[:, None]], np.inf)
        order, size = np.take_along_axis(blocks, keys.argsort(axis=1, kind="stable"), 1).ravel(), size // 2
    return order[: len(points)]
