# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201, ANN202
"""Cloth as it is drawn: finer than it is simulated, with a hem, and with wrinkles where it has been strained.

Wrinkles are three fixed sets of ridges, a third of a half turn apart on the flat cloth. Only their heights
change, and gradually, so they cannot swim or flicker.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from foldline.sim1.objects.triangles import Edges, sides
from foldline.sim1.render.buffers import Array, Buffer, launcher
from foldline.sim1.render.lanes import in_parallel, least, magnitude, most
from foldline.sim1.render.look import Look, Stream
from foldline.sim1.render.scene import Scene
from foldline.sim1.render.textures import SIZE, Image, noise
from foldline.sim1.runtime import ti

vec4, ivec2, ivec4 = ti.math.vec4, ti.math.ivec2, ti.math.ivec4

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


@ti.func
def _cross(a, b):
    """Of the first three of four components. The fourth lets a vector register hold them."""
    turned = a * b.yzxw - a.yzxw * b
    return turned.yzxw


@ti.func
def _unit(way):
    return way * ti.rsqrt(way.dot(way) + 1e-30)


@ti.func
def _smoothstep(ends: ti.template(), value):
    share = least(most((value - ends[0]) * (1 / (ends[1] - ends[0])), 0.0), 1.0)
    return share * share * (3 - 2 * share)


@ti.func
def _normal(points: ti.template(), frame, fans: ti.template(), i):
    """The mean over a point's faces, by their areas. See `_fans`."""
    here, total = points[frame, i], vec4(0.0)
    for k in range(fans[i].x, fans[i].y):
        total += _cross(points[frame, fans[k].x] - here, points[frame, fans[k].y] - here)
    return _unit(total)


@ti.kernel
def strain(
    slots: Array(ti.i32, 1),
    shapes: Array(vec4, 2),
    fans: Array(ivec2, 1),
    spokes: Array(ivec2, 1),
    rest: Array(vec4, 1),
    normals: Array(vec4, 2),
    history: Array(vec4, 2),
    vertices: Array(vec4, 2),
    frame_normals: Array(vec4, 2),
    frame_heights: Array(vec4, 2),
):
    """Add `shapes` to the simulated vertices' `history`, in turn. A shape's slot is its frame, or -1.

    `slots[0]` is their number. `spokes` lists each vertex's neighbours and edges, as `fans` does its faces.
    An edge's `rest` is how nearly it runs across each set of ridges, and its length. The rows of `history`
    are the ridges' heights with the crease's, and the greatest that they have had. The last three arrays
    get each frame's vertices, their normals and those heights.
    """
    in_parallel()
    for shape, i in ti.ndrange(slots[0], shapes.shape[1]):
        normals[shape, i] = _normal(shapes, shape, fans, i)
    in_parallel()
    for i in range(shapes.shape[1]):
        heights, greatest = history[i, 0], history[i, 1]
        for shape in range(slots[0]):
            vertex, normal = shapes[shape, i], normals[shape, i]
            shortened, bent, signed, total = vec4(0.0), vec4(0.0), vec4(0.0), vec4(1e-3)
            for k in range(spokes[i].x, spokes[i].y):
                j, edge = spokes[k]
                along, length = shapes[shape, j] - vertex, rest[edge].w
                bend = (normals[shape, j] - normal).dot(along) / (length * length)
                shares = rest[edge] * vec4(1, 1, 1, 0)
                shortened += (1 - ti.sqrt(along.dot(along)) / length) * shares
                bent, signed, total = bent + ti.abs(bend) * shares, signed + bend * shares, total + shares
            shortened, bent, signed = shortened / total, bent / total, signed / total
            # A pull along one direction gathers the cloth across it.
            pulled, folded = most(0 - shortened, 0.0), _smoothstep(_FOLDING, bent)
            now = _smoothstep(_STRAIN, shortened + 0.5 * (pulled.sum() - pulled))
            now = most(now, least((bent - _BENDING[0]) / _BENDING[1], 0.6))
            greatest = most(greatest, most(heights, folded))
            wanted, crease = most(now, _KEPT * greatest), folded.max() * ti.math.sign(signed.sum())
            crease = ti.select(magnitude(crease) > magnitude(heights.w), crease, heights.w)
            heights += _RATE * (vec4(wanted.x, wanted.y, wanted.z, crease) - heights)
            frame = slots[1 + shape]
            if frame >= 0:
                vertices[frame, i], frame_normals[frame, i] = vertex, normal
                frame_heights[frame, i] = heights
        history[i, 0], history[i, 1] = heights, greatest


@ti.func
def _middle(a, b, normal_a, normal_b):
    """Of the cubic between two vertices.

    It is straight if either end is flat, so that it never overshoots.
    """
    first, second = -(b - a).dot(normal_a) * normal_a, (b - a).dot(normal_b) * normal_b
    agreement = 2 * most(first.dot(second), 0.0) / (first.dot(first) + second.dot(second) + 1e-20)
    point = (a + b) * 0.5 + (first + second) * (agreement / 8)
    return vec4(point.x, point.y, most(point.z, least(least(a.z, b.z), 0.0005)), 1)


@ti.kernel
def refine(
    vertices: Array(vec4, 2),
    frame_normals: Array(vec4, 2),
    frame_heights: Array(vec4, 2),
    parents: Array(ivec2, 1),
    lumps: Array(ti.f32, 1),
    rim: Array(ivec4, 1),
    fans: Array(ivec2, 1),
    sizes: Array(ti.f32, 1),
    points: Array(vec4, 2),
    bumpy: Array(vec4, 2),
    smooth: Array(vec4, 2),
    ridges: Array(vec4, 2),
):
    """Place the cloth's `points`, each between two `parents`, and three more for each row of `rim`.

    That row is a point on the edge, its neighbours there, and a simulated vertex. `sizes` are the hem's
    thickness and the wrinkles' strength.
    """
    in_parallel()
    for frame, k in ti.ndrange(points.shape[0], parents.shape[0]):
        i, j, strength = parents[k].x, parents[k].y, sizes[1]
        one, other = frame_normals[frame, i], frame_normals[frame, j]
        point = _middle(vertices[frame, i], vertices[frame, j], one, other)
        heights = (frame_heights[frame, i] + frame_heights[frame, j]) * (strength / 2)
        rise = strength * lumps[k] + heights.w * _CREASE
        points[frame, k], bumpy[frame, k] = point, point + rise / 2 * (one + other)
        ridges[frame, k] = heights * vec4(1, 1, 1, 0)
    in_parallel()
    for frame, k in ti.ndrange(points.shape[0], (bumpy.shape[1] - parents.shape[0]) // 3):
        here, before, after, vertex = rim[k]
        half, up, first = sizes[0] / 2, frame_normals[frame, vertex], parents.shape[0] + 3 * k
        out = _unit(_cross(points[frame, after] - points[frame, before], up))
        side = half * (up - 0.3 * out)
        for n, offset in ti.static([(0, side), (1, 0 - side), (2, -_HEM_WIDTH * out)]):
            point = points[frame, here] + offset
            points[frame, first + n], bumpy[frame, first + n] = point, point
    in_parallel()
    for frame, k in ti.ndrange(bumpy.shape[0], bumpy.shape[1]):
        smooth[frame, k] = _normal(bumpy, frame, fans, k)


class DrawnCloth:
    """N points and F faces, in up to `frames` at once.

    A rope's tube, and cloth in the fast look, are drawn as they are given.
    """

    def __init__(self, scene: Scene, frames: int) -> None:
        faces, count = oriented_faces(scene), len(scene.cloth_uv)
        self.uv = np.array(scene.cloth_uv, np.float64)
        """[N, 2] m."""
        self.faces = _padded(faces, two_sided=True)
        """[F, 4] as `Triangles` has them."""
        self._followed = [Buffer((frames, count, 4), vectors=True) for _ in range(3)]
        self._parents = np.repeat(np.arange(count, dtype=np.int32)[:, None], 2, axis=1)
        self._lumps, self._rim, self._sizes = np.zeros(count), np.zeros((1, 4), np.int32), (0.0, 0.0)
        self._strain: Callable[[], None] | None = None
        if scene.cloth_thickness and scene.look.quality == "fine":
            self._prepare(scene, faces, frames)
        self.sheet = [Buffer((frames, len(self.uv), 4), vectors=True) for _ in range(3)]
        """[frames, N, 4] each: the points that normals are taken from, those normals, and the height of each
        set of ridges, from 0 to about 1."""

    def follow(self, shapes: NDArray[np.floating], drawn: Sequence[int]) -> None:
        """Add `shapes` [S, V, 3] m to its history. `drawn` has the number of each frame's."""
        if not self._strain:
            self._followed[0].host[: len(drawn), :, :3] = shapes[drawn]
            self._followed[0].upload()
            return
        slots, room = np.full(len(shapes), -1), len(self._shapes.host)
        slots[drawn] = range(len(drawn))
        for first in range(0, len(shapes), room):
            some = shapes[first : first + room]
            self._shapes.host[: len(some), :, :3] = some
            self._slots.host[0], self._slots.host[1 : 1 + len(some)] = len(some), slots[first : first + room]
            self._shapes.upload()
            self._slots.upload()
            self._strain()

    def placer(self, points: Buffer) -> Callable[[], None]:
        """What fills `sheet`, and the first N of `points` [frames, any, 4], from what it has followed."""
        parents, rim = Buffer.of(self._parents, vectors=True), Buffer.of(self._rim, vectors=True)
        fans, lumps, sizes = (
            _fans(self.faces[:, :3], len(self.uv)),
            Buffer.of(self._lumps),
            Buffer.of(self._sizes),
        )
        return launcher(refine, *self._followed, parents, lumps, rim, fans, sizes, points, *self.sheet)

    def _prepare(self, scene: Scene, faces: NDArray[np.int32], frames: int) -> None:
        count, table = len(self.uv), Edges(faces.astype(np.int64))
        edges = np.sort(table.ends).astype(np.int32)
        shape = self.uv if scene.cloth_shape is None else scene.cloth_shape
        lengths = np.linalg.norm(np.diff(shape[edges], axis=1)[:, 0], axis=1).clip(1e-5)
        flat = np.diff(self.uv[edges], axis=1)[:, 0]
        shares = (flat @ ACROSS.T / np.linalg.norm(flat, axis=1, keepdims=True).clip(1e-9)) ** 6
        neighbours = np.column_stack([edges[:, ::-1].ravel(), np.repeat(np.arange(len(edges)), 2)])
        self._slots, self._shapes = Buffer((1 + frames,), np.int32), Buffer((frames, count, 4), vectors=True)
        self._strain = launcher(
            strain,
            *(self._slots, self._shapes, _fans(faces, count), _listed(edges.ravel(), neighbours, count)),
            Buffer.of(np.column_stack([shares, lengths]), vectors=True),
            *(Buffer((frames, count, 4), vectors=True), Buffer((count, 2, 4), vectors=True), *self._followed),
        )

        if np.median(lengths) > _FINE_ENOUGH:
            self._parents = np.vstack([self._parents, edges])
            (a, b, c), (bc, ca, ab) = faces.T, (count + table.of_faces).T
            faces = np.column_stack([a, ab, ca, b, bc, ab, c, ca, bc, ab, bc, ca]).reshape(-1, 3)
        self.uv = self.uv[self._parents].mean(axis=1)
        rim, hem = _hem(faces, self._parents)
        texels = (self.uv * (SIZE / WRINKLE_TILE)).astype(int) % SIZE
        self._lumps = _LUMPS * noise(scene.look.random_numbers(Stream.WRINKLES, 1), 14, 14)[tuple(texels.T)]
        self._rim = rim if len(rim) else self._rim  # A closed mesh has none, and a buffer cannot be empty.
        self._sizes = _HEM * scene.cloth_thickness, scene.look.wrinkles
        inside = self.uv[rim[:, 0]].clip(self.uv.min(axis=0) + _HEM_WIDTH, self.uv.max(axis=0) - _HEM_WIDTH)
        self.uv = np.vstack([self.uv, np.repeat(inside, 3, axis=0)])
        self.faces = np.vstack([_padded(faces, two_sided=True), _padded(hem, two_sided=False)])


def _listed(owners: NDArray[np.integer], pairs: NDArray[np.integer], count: int) -> Buffer:
    """`pairs` [any, 2] in their owners' order, after a row for each owner of where its own begin and end."""
    ends = count + np.cumsum(np.bincount(owners, minlength=count))
    spans = np.column_stack([np.append(count, ends[:-1]), ends])
    return Buffer.of(np.vstack([spans, pairs[np.argsort(owners, kind="stable")]]), vectors=True)


def _fans(faces: NDArray[np.integer], count: int) -> Buffer:
    """The other two corners of each point's faces, `_listed`."""
    return _listed(faces.ravel(), sides(faces.astype(np.int64)), count)


def _padded(faces: NDArray[np.integer], *, two_sided: bool) -> NDArray[np.int32]:
    return np.column_stack([faces, np.full(len(faces), two_sided)]).astype(np.int32, order="C")


def _hem(
    faces: NDArray[np.integer], parents: NDArray[np.int32]
) -> tuple[NDArray[np.int32], NDArray[np.intp]]:
    """The rows that `refine` takes, and the faces of a three-sided tube along every free edge."""
    table = Edges(faces.astype(np.int64))
    free = np.roll(table.counts[table.of_faces] == 1, 1, axis=1)  # The edge that starts at each corner
    starts, ends = faces[free], np.roll(faces, -1, axis=1)[free]
    on_edge = np.unique([starts, ends])
    before, after = np.arange(len(parents)), np.arange(len(parents))
    before[ends], after[starts] = starts, ends
    rim = np.column_stack([on_edge, before[on_edge], after[on_edge], parents[on_edge, 0]]).astype(np.int32)
    a, b = (len(parents) + 3 * on_edge.searchsorted(each)[:, None] + np.arange(3) for each in (starts, ends))
    a_next, b_next = np.roll(a, -1, axis=1), np.roll(b, -1, axis=1)
    return rim, np.stack([a, a_next, b_next, a, b_next, b], axis=-1).reshape(-1, 3)
