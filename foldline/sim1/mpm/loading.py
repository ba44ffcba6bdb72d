"""From an object to the arrays that the solver starts with."""

import functools
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldline.sim1.arrays import Floats
from foldline.sim1.devices import Method
from foldline.sim1.mpm.controls import Surroundings
from foldline.sim1.mpm.state import BRANCHES, State
from foldline.sim1.mpm.time_step import choose_time_step, stage_table
from foldline.sim1.mpm.transfer import Tables, column, packed
from foldline.sim1.objects.bending import bend_of, bending_forms, faces_across, hinge_angles, hinge_widths
from foldline.sim1.objects.body import Body, Cloth, Rope, curvatures, untwisted_frames
from foldline.sim1.objects.mesh import ClothMesh
from foldline.sim1.objects.triangles import groups

# Of the vertices' spacing. With a vertex a cell, the grid is blind to a zigzag, and a rope rattles.
CELL = 0.7
ROPE_PATCH, CLOTH_PATCH = 8, 16  # Vertices
# Edges are kept less far apart than faces. Layers that lie on each other then have a third as many contacts.
_EDGE_SHARE = 0.6
_FARTHEST_PAIR = 0.011  # m. On a coarse garment, a longer list costs more than listing less often saves.
_WARM_START = 80  # m/s², or the weight of eight layers


_forms_of = functools.lru_cache(maxsize=1)(bending_forms)  # A calibration loads one mesh again and again.


@dataclass(frozen=True, kw_only=True, eq=False)
class Loaded:
    """One world. The tables are keyed by the members of the structs in `state.py`."""

    world: dict[str, Any]
    particle: dict[str, Any]
    element: dict[str, Any]
    hinges: dict[str, Any] = field(default_factory=dict)
    patch: dict[str, Any] = field(default_factory=dict)
    segment: dict[str, Any] = field(default_factory=dict)
    rows: dict[str, NDArray[Any]]
    """By the name of a field of `State`."""


def world_tables(
    body: Body,
    positions: ArrayLike,
    around: Surroundings,
    velocities: ArrayLike = 0.0,
    method: Method = "mpm",
) -> Tables:
    """What `Solver.put` takes to start `body` at `positions` [V, 3]. Any process can work it out."""
    x = np.asarray(positions, np.float64)
    if x.shape != (body.vertices, 3) or not np.isfinite(x).all():
        raise ValueError(f"positions must be {body.vertices} finite points")
    one = _loaded(body, x, np.broadcast_to(np.asarray(velocities, np.float64), x.shape), method)
    low, high = around.limits()
    one.world.update(gravity=around.gravity, workspace_low=low, workspace_high=high)
    one.world.update(table=around.table or 0, has_table=bool(around.table))
    counts = {"world": 1, "particle": body.vertices, "patch": one.world["patches"]}
    structs = {
        (name, 0): packed(struct, counts.get(name, len(body.elements)), members)
        for name, struct in State.STRUCTS.items()
        if (members := getattr(one, name))
    }
    return structs | {(name, 0): column(rows) for name, rows in one.rows.items()}


def _loaded(body: Body, x: Floats, v: Floats, method: Method) -> Loaded:
    stepping = choose_time_step(body, method)
    one = _rope(body, x, v) if isinstance(body, Rope) else _cloth(body, x, v)
    material = body.material
    patches = np.arange(body.vertices) // ROPE_PATCH if isinstance(body, Rope) else cloth_patches(body.mesh)
    sizes = np.bincount(patches)
    one.patch.update(start=np.cumsum(sizes) - sizes, stop=np.cumsum(sizes))
    one.world.update(
        on_grid=method == "mpm",
        vertices=body.vertices,
        elements=len(body.elements),
        patches=len(sizes),
        edges=len(one.rows["edge"]),
        bending=material.bending,
        self_friction=material.self_friction,
        air_drag=material.air_drag,
        damping=material.damping,
        table_friction=material.table_friction,
        per_cell=1 / (CELL * body.spacing),
        fastest_wave=stepping.fastest_wave,
        longest_step=stepping.step,
        shortest_step=stepping.shortest,
        good_until=-1,
        liveliness=np.linalg.norm(np.ptp(v, axis=0)),
    )
    if method == "mesh":  # Only the grid takes out the energy that faces gain as they wrinkle and snap taut.
        one.world.update(buckling=1e9)
    reach, stage = stage_table()
    one.rows.update(reach=reach, stage=stage, members=np.argsort(patches, kind="stable"))
    one.rows.update(vertex_face=np.unique(body.elements.ravel(), return_index=True)[1] // 3)
    one.particle.update(v_fourth=1)
    one.element.update(corners=body.elements)
    return one


def cloth_patches(mesh: ClothMesh) -> NDArray[np.int32]:
    """[V] each vertex's patch: a few that lie close together, and are joined to each other."""
    block = np.argsort(_in_clusters(mesh.laid_flat((0, 0), 0, 0))) // CLOTH_PATCH
    inside = mesh.edges[block[mesh.edges[:, 0]] == block[mesh.edges[:, 1]]]
    return groups(inside.astype(np.int64), len(block)).astype(np.int32)


def _cloth(cloth: Cloth, x: Floats, v: Floats) -> Loaded:
    mesh, fabric, thickness = cloth.mesh, cloth.material, cloth.layer_gap
    mass = np.bincount(mesh.faces.ravel(), np.repeat(fabric.density * mesh.areas, 3)) / 3
    order, (faces, sides) = _in_clusters(x[mesh.edges].mean(axis=1)), faces_across(mesh)
    edges, side = mesh.edges[order], mesh.edge_table.sides[order, 0]
    own, speaker = np.arange(len(faces))[:, None], np.unique(mesh.faces, return_index=True)[1] // 3
    shared = (speaker[mesh.faces] != own) @ (2 ** np.array([1, 2, 4])) + (faces < own) @ 2 ** np.array(
        [6, 5, 3]
    )
    # Short of the distance between neighbours, so that a flat cloth has no pairs.
    margin = max(min(0.7 * mesh.spacing, _FARTHEST_PAIR) - thickness, thickness / 2)
    return Loaded(
        world={
            "stiffness": (fabric.weft, fabric.warp, fabric.shear),
            "stiffening_strain": fabric.stiffening_strain,
            # Euler's load, for a strip as long as a face.
            "buckling": np.pi**2 * fabric.bending / mesh.spacing**2,
            "hysteresis": fabric.hysteresis,
            "yield_bend": bend_of(np.pi) - bend_of(np.radians(fabric.crease_deg)),
            "thickness": thickness,
            "edge_thickness": _EDGE_SHARE * thickness,
            # Two ridges that are no sharper do not meet before their ends do.
            "flat_cosine": np.cos(min(2 * thickness / mesh.spacing, 0.14)),
            "clearance": fabric.thickness / 2,
            "parting_speed": 0.2,
            "warm_start": _WARM_START,
            "margin": margin,
            # Two features within the margin have corners this near, even if they are stretched by a tenth.
            "crowd_reach": np.hypot(thickness + margin, 1.1 * mesh.edge_lengths.max() / np.sqrt(2)),
        },
        particle={"x": x, "v": v, "mass": mass},
        element={"size": mesh.areas, "rest_inverse": np.linalg.inv(mesh.spans), "shared": shared},
        hinges={
            "faces": faces,
            "sides": sides,
            "form": fabric.bending * _forms_of(mesh, fabric.bending_ratio),
            "slip": fabric.slip_curvature * hinge_widths(mesh),
            "unstuck": bend_of(hinge_angles(mesh, x)),
            "relaxed": bend_of(hinge_angles(mesh, x)),
            # A garment's seams and pleats are pressed as it lies.
            "crease": bend_of(hinge_angles(mesh, mesh.laid_flat((0, 0), 0, 0))),
        },
        rows={
            "edge": edges,
            "edge_faces": np.column_stack([side // 3, faces.ravel()[side]]),
            "clustered": _in_clusters(x),
            "vertex_edge": np.unique(edges.ravel(), return_index=True)[1] // 2,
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
            "thickness": cord.diameter,
            "edge_thickness": cord.diameter,
            "clearance": cord.diameter / 2,
            # A tight knot wedges its strands into each other with many times the rope's tension.
            "parting_speed": 2.0,
            "neighbours": 1 + int(1.2 * cord.diameter / lengths.min()),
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
        rows={"edge": rope.elements[:, :2], "edge_faces": np.zeros((len(lengths), 2))},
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
