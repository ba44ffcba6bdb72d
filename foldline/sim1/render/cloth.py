# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201, ANN202
"""Cloth as it is drawn: finer than it is simulated, with a hem, and with wrinkles where it has been strained.

Wrinkles are three fixed sets of ridges, a third of a half turn apart on the flat cloth. Only their heights
change, and gradually, so they cannot swim or flicker.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from foldline.sim1.kernels import bound
from foldline.sim1.render.look import Look, Stream
from foldline.sim1.render.scene import Scene
from foldline.sim1.render.textures import SIZE, Image, noise
from foldline.sim1.runtime import ti

Array = ti.types.ndarray
mat3, vec2, vec3, vec4 = ti.math.mat3, ti.math.vec2, ti.math.vec3, ti.math.vec4
ivec2, ivec4 = ti.math.ivec2, ti.math.ivec4

ACROSS = np.array([(np.cos(angle), np.sin(angle)) for angle in np.radians([0, 60, 120])])
"""[3, 2] on the flat cloth, the direction across each set of ridges."""
WRINKLE_TILE = 0.35  # m after which the ridges repeat

_HEM = 1.4  # Times the cloth's thickness
_HEM_WIDTH = 0.003  # m
_FINE_ENOUGH = 0.008  # m. Shorter edges are not split.
_STRAIN = 0.0015, 0.02  # At which wrinkles begin, and are at their highest
_BENDING, _FOLDING = (3.0, 60.0), (35.0, 140.0)  # 1/m, likewise for those of a curve, and the marks of a fold
_KEPT = 0.4  # Of a wrinkle's greatest height
_RATE = 0.3  # Of the way to their new height, in a frame
_CREASE, _LUMPS = 0.0012, 0.0006  # m. Both only tilt the normals, so that layers cannot cross.


def oriented_faces(scene: Scene) -> NDArray[np.int32]:
    """[F, 3] the cloth's faces, anticlockwise seen from its right side."""
    faces = np.array(scene.cloth_faces, np.int32, order="C")
    flat = scene.cloth_uv[faces]
    clockwise = np.linalg.det(flat[:, 1:] - flat[:, :1]) < 0
    faces[clockwise] = faces[clockwise, ::-1]
    return faces


def wrinkle_texture(look: Look) -> Image:
    """[SIZE, SIZE, 3] the slope across each set of ridges, with 127.5 for level."""
    return np.roll(_ridges(), look.random_numbers(Stream.WRINKLES).integers(SIZE, size=2), axis=(0, 1))


@cache
def _ridges() -> Image:
    rng = np.random.default_rng(0)
    rows, columns = np.indices((SIZE, SIZE), np.float32) / SIZE
    slopes = []
    for across, down in np.round(22 * ACROSS).tolist():  # Whole waves, so that it tiles
        phase = (
            2 * np.pi * (across * columns + down * rows) + 3.5 * noise(rng, 7, 7) + 0.6 * noise(rng, 20, 20)
        )
        slopes.append(
            (np.sin(phase) + 0.35 * np.sin(2 * phase)) * np.clip(0.5 + 0.5 * noise(rng, 12, 12), 0, 1)
        )
    return (128 + 102 * np.dstack(slopes)).clip(0, 255).astype(np.uint8)


@ti.kernel
def strain(
    vertices: Array(vec3, 1),
    faces: Array(ivec4, 1),
    edges: Array(ivec2, 1),
    rest: Array(vec4, 1),
    totals: Array(vec3, 1),
    normals: Array(vec3, 1),
    sums: Array(mat3, 1),
    history: Array(mat3, 1),
):
    """Find the simulated vertices' normals, and add this shape to their `history`.

    An edge's `rest` is its length, and how nearly it runs across each set of ridges. The rows of `history`
    are the ridges' heights, the greatest that they have had, and the crease's.
    """
    for _ in range(1):
        for i in range(vertices.shape[0]):
            normals[i], sums[i] = vec3(0.0), mat3(0.0)
        for face in range(faces.shape[0]):
            a, b, c = [vertices[faces[face][k]] for k in ti.static(range(3))]
            for k in ti.static(range(3)):
                normals[faces[face][k]] = normals[faces[face][k]] + (b - a).cross(c - a)
        for i in range(vertices.shape[0]):
            normals[i] = normals[i].normalized(1e-20)
        for edge in range(edges.shape[0]):
            i, j = edges[edge]
            along, length, shares = vertices[j] - vertices[i], rest[edge].x, rest[edge].yzw
            bend = (normals[j] - normals[i]).dot(along) / (length * length)
            added = vec3(1 - along.norm() / length, ti.abs(bend), bend).outer_product(shares)
            sums[i], sums[j] = sums[i] + added, sums[j] + added
        for i in range(vertices.shape[0]):
            shortened, bent, signed = [sums[i][k, :] / totals[i] for k in ti.static(range(3))]
            # A pull along one direction gathers the cloth across it.
            pulled = ti.max(-shortened, 0.0)
            now = ti.math.smoothstep(_STRAIN[0], _STRAIN[1], shortened + 0.5 * (pulled.sum() - pulled))
            now = ti.max(now, ti.math.clamp((bent - _BENDING[0]) / _BENDING[1], 0.0, 0.6))
            folded = ti.math.smoothstep(_FOLDING[0], _FOLDING[1], bent)
            past = history[i]
            past[1, :] = ti.max(past[1, :], ti.max(past[0, :], folded))
            past[0, :] += _RATE * (ti.max(now, _KEPT * past[1, :]) - past[0, :])
            crease = folded.max() * ti.math.sign(signed.sum())
            past[2, 0] += ti.select(ti.abs(crease) > ti.abs(past[2, 0]), _RATE * (crease - past[2, 0]), 0.0)
            history[i] = past


@ti.func
def _middle(a, b, normal_a, normal_b):
    """Of the cubic between two vertices.

    It is straight if either end is flat, so that it never overshoots.
    """
    first, second = -(b - a).dot(normal_a) * normal_a, (b - a).dot(normal_b) * normal_b
    agreement = 2 * ti.max(first.dot(second), 0.0) / (first.norm_sqr() + second.norm_sqr() + 1e-20)
    point = (a + b) / 2 + (first + second) * (agreement / 8)
    return vec3(point.xy, ti.max(point.z, ti.min(ti.min(a.z, b.z), 0.0005)))


@ti.kernel
def refine(
    vertices: Array(vec3, 1),
    normals: Array(vec3, 1),
    history: Array(mat3, 1),
    parents: Array(ivec2, 1),
    lumps: Array(ti.f32, 1),
    rim: Array(ivec4, 1),
    sizes: Array(vec2, 0),
    points: Array(vec3, 1),
    bumpy: Array(vec4, 1),
    wrinkles: Array(vec3, 1),
):
    """Place the sheet's `points`, each between two `parents`, and three more for each row of `rim`.

    That row is a point on the edge, its neighbours there, and a simulated vertex. `sizes` are the hem's
    thickness and the wrinkles' strength. `bumpy` are the points that normals are taken from.
    """
    for _ in range(1):
        half, strength = sizes[None].x / 2, sizes[None].y
        for k in range(parents.shape[0]):
            i, j = parents[k]
            points[k], past = (
                _middle(vertices[i], vertices[j], normals[i], normals[j]),
                history[i] + history[j],
            )
            rise = strength * (lumps[k] + past[2, 0] * (_CREASE / 2))
            bumpy[k] = vec4(points[k] + rise / 2 * (normals[i] + normals[j]), 1)
            wrinkles[k] = strength / 2 * past[0, :]
        for k in range(rim.shape[0]):
            here, before, after, vertex = rim[k]
            up, first = normals[vertex], parents.shape[0] + 3 * k
            out = (points[after] - points[before]).cross(up).normalized(1e-20)
            points[first] = points[here] + half * up - 0.3 * half * out
            points[first + 1] = points[here] - half * up + 0.3 * half * out
            points[first + 2] = points[here] - _HEM_WIDTH * out
            for n in ti.static(range(3)):
                bumpy[first + n] = vec4(points[first + n], 1)


@ti.kernel
def smooth(points: Array(vec4, 1), faces: Array(ivec4, 1), sums: Array(vec3, 1), normals: Array(mat3, 1)):
    """Find the normals at the corners of the cloth's faces. `sums` is scratch space, a row for each point."""
    for _ in range(1):
        for i in range(sums.shape[0]):
            sums[i] = vec3(0.0)
        for face in range(faces.shape[0]):
            a, b, c = [points[faces[face][k]].xyz for k in ti.static(range(3))]
            flat = (b - a).cross(c - a)
            normals[face][0, :] = flat
            for k in ti.static(range(3)):
                sums[faces[face][k]] = sums[faces[face][k]] + flat
        for i in range(sums.shape[0]):
            sums[i] = sums[i].normalized(1e-20)
        for face in range(faces.shape[0]):
            flat = normals[face][0, :].normalized(1e-20)
            for k in ti.static(range(3)):
                # In a fold tighter than the mesh the layers' normals cancel, and their sum points anywhere.
                normal = sums[faces[face][k]]
                normals[face][k, :] = ti.math.mix(
                    flat, normal, ti.math.smoothstep(-0.1, 0.6, normal.dot(flat))
                )


class DrawnCloth:
    """N points and F faces. A rope's tube, and cloth in the fast look, are drawn as they are given."""

    def __init__(self, scene: Scene) -> None:
        faces, count = oriented_faces(scene), len(scene.cloth_uv)
        self.vertices = np.zeros((count, 3), np.float32)
        """[V, 3] m, as simulated. Fill it in before `follow`."""
        self.uv = np.array(scene.cloth_uv, np.float64)
        """[N, 2] m."""
        self.faces = _padded(faces, two_sided=True)
        """[F, 4] as `Triangles` has them."""
        self.wrinkles = np.zeros((count, 3), np.float32)
        """[N, 3] the height of each set of ridges, from 0 to about 1."""
        self._scene, self._refined = scene, bool(scene.cloth_thickness and scene.look.quality == "fine")
        if self._refined:
            self._prepare(faces)

    def attach(
        self, points: NDArray[np.float32], posed: NDArray[np.float32], normals: NDArray[np.float32]
    ) -> None:
        """The arrays to fill: `points` [N, 3] and `normals` [F, 3, 3]. `posed` [N, 4] follows `points`."""
        self._points, bumpy = points, np.zeros_like(posed) if self._refined else posed
        self.find_normals = bound(smooth, bumpy, self.faces, np.zeros_like(points), normals)
        if self._refined:
            sizes = np.array([_HEM * self._scene.cloth_thickness, self._scene.look.wrinkles], np.float32)
            self._refine = bound(refine, self.vertices, *self._refining, sizes, points, bumpy, self.wrinkles)

    def follow(self) -> None:
        """Add the shape in `vertices` to its history."""
        if self._refined:
            self._strain()

    def place(self) -> None:
        """Fill the points from `vertices`."""
        if self._refined:
            self._refine()
        else:
            self._points[:] = self.vertices

    def _prepare(self, faces: NDArray[np.int32]) -> None:
        scene, count = self._scene, len(self.vertices)
        edges, of_face = _edges(faces)
        shape = self.uv if scene.cloth_shape is None else scene.cloth_shape
        lengths = np.linalg.norm(np.diff(shape[edges], axis=1)[:, 0], axis=1).clip(1e-5)
        flat = np.diff(self.uv[edges], axis=1)[:, 0]
        shares = (flat @ ACROSS.T / np.linalg.norm(flat, axis=1, keepdims=True).clip(1e-9)) ** 6
        totals = np.full((count, 3), 1e-3, np.float32)
        np.add.at(totals, edges, shares[:, None])
        normals = np.zeros_like(self.vertices)
        sums, history = np.zeros((2, count, 3, 3), np.float32)
        rest = np.column_stack([lengths, shares]).astype(np.float32, order="C")
        self._strain = bound(strain, self.vertices, self.faces, edges, rest, totals, normals, sums, history)

        parents = np.repeat(np.arange(count, dtype=np.int32)[:, None], 2, axis=1)
        if np.median(lengths) > _FINE_ENOUGH:
            parents, (a, b, c), (ab, bc, ca) = np.vstack([parents, edges]), faces.T, (count + of_face).T
            faces = np.column_stack([a, ab, ca, b, bc, ab, c, ca, bc, ab, bc, ca]).reshape(-1, 3)
        self.uv = self.uv[parents].mean(axis=1)
        rim, hem = _hem(faces, parents)
        texels = (self.uv * (SIZE / WRINKLE_TILE)).astype(int) % SIZE
        lumps = _LUMPS * noise(scene.look.random_numbers(Stream.WRINKLES, 1), 14, 14)[tuple(texels.T)]
        self._refining = normals, history, parents, lumps.astype(np.float32), rim
        inside = self.uv[rim[:, 0]].clip(self.uv.min(axis=0) + _HEM_WIDTH, self.uv.max(axis=0) - _HEM_WIDTH)
        self.uv = np.vstack([self.uv, np.repeat(inside, 3, axis=0)])
        self.faces = np.vstack([_padded(faces, two_sided=True), _padded(hem, two_sided=False)])
        self.wrinkles = np.zeros((len(self.uv), 3), np.float32)


def _padded(faces: NDArray[np.integer], *, two_sided: bool) -> NDArray[np.int32]:
    return np.column_stack([faces, np.full(len(faces), two_sided)]).astype(np.int32, order="C")


def _edges(faces: NDArray[np.integer]) -> tuple[NDArray[np.int32], NDArray[np.intp]]:
    """[E, 2], and [F, 3] the one that starts at each corner."""
    ends, base = (
        np.sort(np.stack([faces, np.roll(faces, -1, axis=1)]).astype(np.int64), axis=0),
        faces.max() + 1,
    )
    codes, which = np.unique(ends[0] * base + ends[1], return_inverse=True)
    return np.column_stack(np.divmod(codes, base)).astype(np.int32), which.reshape(-1, 3)


def _hem(
    faces: NDArray[np.integer], parents: NDArray[np.int32]
) -> tuple[NDArray[np.int32], NDArray[np.intp]]:
    """The rows that `refine` takes, and the faces of a three-sided tube along every free edge."""
    which = _edges(faces)[1]
    free = np.bincount(which.ravel())[which] == 1
    starts, ends = faces[free], np.roll(faces, -1, axis=1)[free]
    on_edge = np.unique([starts, ends])
    before, after = np.arange(len(parents)), np.arange(len(parents))
    before[ends], after[starts] = starts, ends
    rim = np.column_stack([on_edge, before[on_edge], after[on_edge], parents[on_edge, 0]]).astype(np.int32)
    a, b = (len(parents) + 3 * on_edge.searchsorted(each)[:, None] + np.arange(3) for each in (starts, ends))
    a_next, b_next = np.roll(a, -1, axis=1), np.roll(b, -1, axis=1)
    return rim, np.stack([a, a_next, b_next, a, b_next, b], axis=-1).reshape(-1, 3)
