"""Drawing one scene: pose it for a batch of frames, then draw them from each camera."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldline.sim1.arrays import Floats
from foldline.sim1.render.camera import Camera, Frame
from foldline.sim1.render.lanes import on_cpu
from foldline.sim1.render.posed import Posed
from foldline.sim1.render.scene import Scene
from foldline.sim1.render.views import View, ViewGroup
from foldline.sim1.runtime import running_device, start_taichi
from foldline.stopwatch import timed

_BATCH_PIXELS, _BATCH_FACES = 2**22, 2**19  # Over all its pictures. Each takes about 100 MB of a GPU.
_LARGEST_BATCH = 16


def batch_size(scene: Scene, views: Sequence[View], frames: int) -> int:
    """How many of these `frames` are best drawn at once.

    On a CPU, more than one would not stay in its cache.
    """
    if on_cpu() or not views or frames < 2:
        return 1
    pixels = sum(view.pinhole.height * view.pinhole.width for view in views)
    faces = len(views) * (5 * len(scene.cloth_faces) + sum(len(part.faces) for part in scene.parts))
    most = max(min(_BATCH_PIXELS // pixels, _BATCH_FACES // faces, _LARGEST_BATCH), 1)
    return math.ceil(frames / math.ceil(frames / most))  # A batch that is not full takes as long.


class Renderer:
    """A software rasteriser on the device that Taichi runs on, for up to `frames` at once.

    All renderers in a process share compiled kernels.
    """

    @timed("render")
    def __init__(self, scene: Scene, frames: int = 1) -> None:
        start_taichi(running_device())
        self.scene, self._posed, self._count = scene, Posed(scene, frames), 0
        self._groups: dict[tuple[View, ...], list[tuple[list[int], ViewGroup]]] = {}

    def pose(self, link_in_world: NDArray[np.floating], cloth_vertices: NDArray[np.floating]) -> None:
        """Place the links ([L, 4, 4]) and the cloth ([V, 3] m) in the world, and cast their shadows."""
        self.pose_batch([link_in_world], [[cloth_vertices]])

    @timed("render")
    def pose_batch(
        self, link_in_world: Sequence[NDArray[np.floating]], shapes: Sequence[Sequence[NDArray[np.floating]]]
    ) -> None:
        """Likewise for each of some frames.

        The last of a frame's `shapes` is drawn, and all leave wrinkles.
        """
        posed = self._posed
        if not 0 < len(shapes) <= posed.frames:
            raise ValueError(f"it takes from 1 to {posed.frames} frames at once, and not {len(shapes)}")
        links, every = [poses[: posed.links] for poses in link_in_world], [s for own in shapes for s in own]
        posed.pose(
            _checked("link_in_world", links, len(shapes), (posed.links, 4, 4)),
            _checked("cloth_vertices", every, len(every), (len(self.scene.cloth_uv), 3)),
            np.cumsum([len(own) for own in shapes]) - 1,
        )
        self._count = len(shapes)

    def draw(self, camera: Camera, camera_in_world: NDArray[np.floating]) -> Frame:
        """What `camera` sees of the last `pose`, from the [4, 4] pose `camera_in_world`."""
        return self.draw_batch((View(camera=camera),), [[camera_in_world]])[0][0]

    @timed("render")
    def draw_batch(self, views: tuple[View, ...], camera_in_world: ArrayLike) -> list[list[Frame]]:
        """For each posed frame, each view's picture. `camera_in_world` is [frames, views, 4, 4]."""
        if not self._count:
            raise RuntimeError("call pose() before draw()")
        poses = _checked("camera_in_world", camera_in_world, self._count, (len(views), 4, 4))
        if (groups := self._groups.get(views)) is None:
            groups = self._groups[views] = self._grouped(views)
        pictures: dict[int, list[Frame]] = {}
        for numbers, group in groups:
            frames = group.draw(poses[:, numbers])
            pictures |= {number: frames[k :: len(numbers)] for k, number in enumerate(numbers)}
        return [[pictures[number][frame] for number in range(len(views))] for frame in range(self._count)]

    def _grouped(self, views: Sequence[View]) -> list[tuple[list[int], ViewGroup]]:
        alike: dict[object, list[int]] = {}
        for number, view in enumerate(views):
            key = (view.pinhole.height, view.pinhole.width) if view.camera.supersample == 1 else number
            alike.setdefault(key, []).append(number)
        return [(numbers, ViewGroup(self._posed, [views[k] for k in numbers])) for numbers in alike.values()]


def _checked(name: str, values: ArrayLike, count: int, shape: tuple[int, ...]) -> Floats:
    """`count` arrays of that shape. Kernels check neither indices nor values."""
    array = np.array(values, np.float64)
    if array.shape != (count, *shape):
        raise ValueError(f"{name} must have shape {shape} in each of {count} frames, but has {array.shape}")
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds values that are not finite")
    return array
