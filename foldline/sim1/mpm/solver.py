"""The cloth solver as Python sees it."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldline.sim1.mpm import contact, cpu, transfer
from foldline.sim1.mpm.state import MAX_FINGERS, MAX_PINS, State, Status, World
from foldline.sim1.objects.bending import bending_matrix
from foldline.sim1.objects.material import Fabric
from foldline.sim1.objects.mesh import ClothMesh
from foldline.sim1.runtime import start_taichi

CELL_HEIGHT = 4e-3  # m. Cubic cells hold layers 13 mm or more apart; lower ones than this let them cross.
CENTRE_SHARE = 0.25  # Of a face's mass, carried by its centre particle
GRAVITY = (0.0, 0.0, -9.81)


@dataclass(frozen=True, kw_only=True, eq=False)
class Pin:
    """A point of the cloth that is carried at a steady velocity. The cloth is free to turn about it."""

    face: int
    weights: NDArray[np.float64]
    """[3] barycentric."""
    position: NDArray[np.float64]
    """[3] m."""
    velocity: NDArray[np.float64]
    """[3] m/s."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Finger:
    """A capsule that moves at a steady velocity and pushes cloth aside."""

    ends: NDArray[np.float64]
    """[2, 3] m."""
    velocities: NDArray[np.float64]
    """[2, 3] m/s."""
    radius: float
    holding: bool = False


def stable_step(mesh: ClothMesh, fabric: Fabric) -> float:
    """The longest substep, in s: a share of the time that the fastest wave takes to cross a face."""
    narrowest = float((2 * mesh.areas / mesh.edge_lengths[mesh.face_edges].max(axis=1)).min())
    stiffness = max(fabric.stretch, fabric.stretch / 2 + 2 * fabric.shear) + 8 * fabric.bending / narrowest**2
    membrane = 0.95 * narrowest * np.sqrt(fabric.density / stiffness)
    # Directors resist with a stiffness and a damping of their own, whatever the fabric.
    return float(min(membrane, 8e-4 * np.sqrt(fabric.density / 0.2)))


def _floats(values: ArrayLike) -> NDArray[np.float32]:
    return np.ascontiguousarray(values, dtype=np.float32)


def _integers(values: ArrayLike) -> NDArray[np.int32]:
    return np.ascontiguousarray(values, dtype=np.int32)


def _capacity(vertices: int) -> int:
    """Rounding up lets meshes of similar size share compiled kernels."""
    return max(1024, 1 << (vertices - 1).bit_length())


class ClothSolver:
    """Independent worlds of one cloth each.

    Taichi compiles for each solver and can allocate only a few hundred in a process, so keep one and `load`
    it again.
    """

    def __init__(self, max_vertices: int, worlds: int = 1) -> None:
        start_taichi()
        self._state = State(worlds, _capacity(max_vertices))
        self._vertices = [0] * worlds

    def load(
        self,
        world: int,
        mesh: ClothMesh,
        fabric: Fabric,
        positions: NDArray[np.float64],
        *,
        table: tuple[float, float, float, float],
        gravity: tuple[float, float, float] = GRAVITY,
    ) -> None:
        """Start a world afresh, with its cloth still at `positions` [V, 3] and nothing holding it."""
        state, count = self._state, len(mesh.rest)
        bending = bending_matrix(mesh)
        if count > state.max_vertices or bending.nnz > state.max_couplings:
            raise ValueError(f"a mesh of {count} vertices does not fit a solver for {state.max_vertices}")
        if positions.shape != (count, 3) or not np.isfinite(positions).all():
            raise ValueError(f"positions must be {count} finite points")
        self._vertices[self._checked(world)] = count

        face_mass = fabric.density * mesh.areas
        vertex_mass = np.bincount(mesh.faces.ravel(), np.repeat(face_mass, 3)) * (1 - CENTRE_SHARE) / 3
        corners = positions[mesh.faces]
        x = _floats(np.concatenate([positions, corners.mean(axis=1)]))
        mass = _floats(np.concatenate([vertex_mass, CENTRE_SHARE * face_mass]))
        transfer.put_particles(state, world, x, np.zeros_like(x), mass)

        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        inverses = _floats(np.linalg.inv(mesh.spans))
        transfer.put_faces(
            state, world, _integers(mesh.faces), inverses, _floats(mesh.areas), _floats(normals)
        )

        first_edge = np.unique(mesh.edges.ravel(), return_index=True)[1] // 2
        transfer.put_row(state.edge, world, _integers(mesh.edges))
        transfer.put_row(state.vertex_edge, world, _integers(first_edge))
        transfer.put_row(state.bend_start, world, _integers(bending.indptr))
        transfer.put_row(state.bend_vertex, world, _integers(bending.indices))
        transfer.put_row(state.bend_stiffness, world, _floats(fabric.bending * bending.data))

        cell = np.array([mesh.spacing, mesh.spacing, min(CELL_HEIGHT, mesh.spacing)])
        state.world[world] = World(
            vertices=count,
            faces=len(mesh.faces),
            edges=len(mesh.edges),
            stable_step=stable_step(mesh, fabric),
            gravity=gravity,
            table=table,
            stretch=fabric.stretch,
            shear=fabric.shear,
            air_drag=fabric.air_drag,
            table_friction=fabric.table_friction,
            cell=cell.tolist(),
            per_cell=(1 / cell).tolist(),
            # Short of the distance between neighbours, so that a flat cloth has no pairs.
            reach=max(0.6 * mesh.spacing, 1.5 * contact.THICKNESS),
            slack=-1.0,
        )

    def set_pins(self, world: int, pins: Sequence[Pin]) -> None:
        """Replace the points that are carried."""
        if len(pins) > MAX_PINS:
            raise ValueError(f"a world takes at most {MAX_PINS} pins, not {len(pins)}")
        rows = _floats([[pin.weights, pin.position, pin.velocity] for pin in pins]).reshape(-1, 3, 3)
        weights, x, v = (_floats(rows[:, k]) for k in range(3))
        transfer.put_pins(
            self._state, self._checked(world), _integers([pin.face for pin in pins]), weights, x, v
        )

    def set_fingers(self, world: int, fingers: Sequence[Finger]) -> None:
        """Replace the fingers."""
        if len(fingers) > MAX_FINGERS:
            raise ValueError(f"a world takes at most {MAX_FINGERS} fingers, not {len(fingers)}")
        transfer.put_fingers(
            self._state,
            self._checked(world),
            _floats([finger.ends for finger in fingers]).reshape(-1, 3),
            _floats([finger.velocities for finger in fingers]).reshape(-1, 3),
            _floats([finger.radius for finger in fingers]),
            _integers([finger.holding for finger in fingers]),
        )

    def let_through(self, world: int, faces: NDArray[np.intp], fingers: Sequence[int]) -> None:
        """Turn off contact between these faces and fingers, until the fingers have let go and left them.

        Cloth bunches between real fingers in wrinkles finer than the mesh.
        """
        transfer.mark_pinched(
            self._state, self._checked(world), _integers(faces), sum(1 << k for k in fingers)
        )

    def advance(self, duration: float) -> None:
        """Move every world on by `duration` seconds."""
        if duration <= 0:
            raise ValueError(f"duration must be positive, not {duration}")
        cpu.advance(self._state, duration)

    def vertices(self, world: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Positions [V, 3] m, and velocities [V, 3] m/s."""
        x, v = np.empty((2, self._vertices[self._checked(world)], 3), dtype=np.float32)
        transfer.get_vertices(self._state, world, x, v)
        return x, v

    def crossings(self, world: int) -> int:
        """How many times an edge passes through a face. Contact holds a crossing once it has formed."""
        return int(transfer.get_crossings(self._state, self._checked(world)))

    def status(self, world: int) -> Status:
        """Whether the world still runs."""
        return Status(self._state.world.status[self._checked(world)])

    def _checked(self, world: int) -> int:
        if not 0 <= world < self._state.worlds:
            raise IndexError(f"there is no world {world} among {self._state.worlds}")
        return world


_solver_of_capacity = functools.cache(ClothSolver)


def shared_solver(max_vertices: int) -> ClothSolver:
    """This process's one-world solver for meshes of about this size."""
    return _solver_of_capacity(_capacity(max_vertices))
