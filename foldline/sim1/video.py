"""Rendering a rollout from a rig's cameras."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline

from foldline.datasets import CameraFormat
from foldline.sim1.backgrounds import read_background
from foldline.sim1.cameras import CameraSettings, intrinsics, is_fixed, own_pose
from foldline.sim1.clutter_layout import Instant, place_clutter
from foldline.sim1.fingers import Fingers, HandView
from foldline.sim1.objects.body import Body, Rope, untwisted_frames
from foldline.sim1.objects.mesh import towel
from foldline.sim1.render import Camera, Frame, Look, Part, Scene
from foldline.sim1.render.background import Background
from foldline.sim1.render.photos import Photo
from foldline.sim1.render.renderer import Renderer, batch_size
from foldline.sim1.render.views import View
from foldline.sim1.rigs import Pose, Rig
from foldline.sim1.rigs.frames import moved
from foldline.sim1.rigs.shapes import coloured, rig_parts
from foldline.sim1.rollout import Rollout
from foldline.sim1.tabletop import Tabletop

_SIDES = 8
_RINGS_A_SEGMENT = 2


class Skin:
    """Faces and flat coordinates that stay the same, and vertices that follow the object's."""

    def __init__(self, body: Body) -> None:
        self._rope = body if isinstance(body, Rope) else None
        if isinstance(body, Rope):
            self._arc = np.linspace(0, body.arc[-1], _RINGS_A_SEGMENT * (body.vertices - 1) + 1)
            mesh = towel(np.pi * body.material.diameter, body.arc[-1], _SIDES + 1, len(self._arc) + 2)
        else:
            mesh = body.mesh
        self.faces, self.uv, self.shape = mesh.faces, mesh.rest, mesh.shape
        self.thickness = 0.0 if isinstance(body, Rope) else body.material.thickness
        turned = np.linalg.det(self.uv[self.faces[:, 1:]] - self.uv[self.faces[:, :1]]) < 0
        self.two_layered = bool(0.25 < turned.mean() < 0.75)
        """Whether it has a front and a back panel. What lies underneath is then a right side too."""

    def around(self, vertices: NDArray[np.floating]) -> NDArray[np.floating]:
        """[len(uv), 3] m. A rope's twist is not drawn."""
        if self._rope is None:
            return vertices
        centres = CubicSpline(self._rope.arc, vertices)(self._arc)
        frames = untwisted_frames(centres)
        angle = np.linspace(np.pi, 3 * np.pi, _SIDES + 1)  # The seam starts underneath.
        ring = self._rope.material.diameter / 2 * np.column_stack([np.cos(angle), -np.sin(angle)])
        tube = centres[:, None] + ring @ np.concatenate([frames, frames[-1:]])[:, 1:]
        caps = np.repeat(centres[[0, -1], None], _SIDES + 1, axis=1)
        return np.concatenate([caps[:1], tube, caps[1:]]).reshape(-1, 3)


@dataclass(frozen=True, kw_only=True, eq=False)
class Shot:
    """A camera, and where it is."""

    mount: str | None
    """One of the rig's mounts, or None for the table frame."""
    camera: Camera
    pose: NDArray[np.float64] = field(default_factory=lambda: np.eye(4))
    """[4, 4] in the mount's frame."""
    background: Background | None = None
    fingers: Fingers | None = None

    def camera_in_world(self, rig_pose: Pose) -> NDArray[np.float64]:
        """[4, 4] at one instant."""
        return self.pose if self.mount is None else rig_pose.camera_in_world[self.mount] @ self.pose

    def varied(self, look: Look, key: str) -> "Shot":
        """As `film` takes it in an episode with this look: moved a little, and with its lens."""
        viewpoint, shot = (
            look.viewpoints.get(key),
            replace(self, background=None) if look.randomised else self,
        )
        if viewpoint is None:
            return shot
        return replace(shot, camera=viewpoint.camera(self.camera), pose=viewpoint.pose(self.pose))


def shot(
    name: str,
    settings: CameraSettings,
    size: CameraFormat,
    rig: Rig,
    photos: Mapping[str, Photo] | None = None,
) -> Shot:
    """One resolved camera, taking pictures of `size`. A photo that is not in `photos` is read from disk."""
    mount, camera = settings.mount or rig.mounts[0], intrinsics(settings, size, rig)
    made = Shot(
        mount=None if is_fixed(mount, rig) else mount, camera=camera, pose=own_pose(name, settings, rig)
    )

    def photo(key: str) -> Photo:
        path = getattr(settings, key)
        return (photos or {}).get(path) or read_background(f"cameras.{name}.{key}", path)

    if settings.background:
        behind = Background(photo=photo("background"), camera=camera, camera_in_world=made.pose)
        made = replace(made, background=behind)
    if settings.fingers:
        own = Fingers(
            photo=photo("fingers"), openings=settings.finger_openings, camera=camera, pose=made.pose
        )
        made = replace(made, fingers=own)
    return made


def film(
    rig: Rig,
    tabletop: Tabletop,
    look: Look,
    rollout: Rollout,
    shots: Mapping[str, Shot],
    rows: slice | list[int] = slice(None),
) -> Iterator[dict[str, Frame]]:
    """Each frame's pictures, under the keys of `shots`."""
    instants, whole = (
        zip(rollout.state[at], rollout.vertices[at], strict=True) for at in (rows, slice(None))
    )
    numbers = np.arange(len(rollout.state))[rows].tolist()
    skipped = (rollout.vertices[before + 1 : row] for before, row in itertools.pairwise([-1, *numbers]))
    return stills(rig, tabletop, look, instants, shots, whole, skipped, ahead=len(numbers))


def stills(
    rig: Rig,
    tabletop: Tabletop,
    look: Look,
    instants: Iterable[Instant],
    shots: Mapping[str, Shot],
    whole: Iterable[Instant] | None = None,
    skipped: Iterable[Iterable[NDArray[np.floating]]] = (),
    ahead: int = 1,
) -> Iterator[dict[str, Frame]]:
    """The pictures of each instant: joint values [J], and the object's vertices [V, 3] m.

    Clutter keeps clear of `whole`, the episode that the instants are taken from, or else of the instants.
    `skipped` has, for each instant, the shapes that the object has had since the one before. They are drawn
    on the device that Taichi runs on, and a GPU may read `ahead` instants before it gives the first.
    """
    skin, props = Skin(tabletop.body), [prop.part() for prop in tabletop.props]
    shots, clutter = {key: shot.varied(look, key) for key, shot in shots.items()}, []
    if look.clutter:
        if whole is None:
            whole = instants = list(instants)
        surfaces = ((state, skin.around(vertices)) for state, vertices in whole)
        clutter = place_clutter(look, rig, [*rig_parts(rig), *props], skin.faces, surfaces)
    if skin.two_layered and look.fabric_back == "faded":
        look = look.model_copy(update={"fabric_back": "same"})
    scene = Scene(
        parts=[*coloured(rig, _with_cameras_moved(rig, shots.values()), look.link_colours), *props, *clutter],
        cloth_faces=skin.faces,
        cloth_uv=skin.uv,
        cloth_thickness=skin.thickness,
        cloth_shape=skin.shape,
        table=rig.table,
        look=look,
    )
    hands = {
        key: HandView(rig, shot.mount or "", shot.fingers, shot.camera, shot.pose)
        for key, shot in shots.items()
        if shot.fingers
    }
    views = tuple(
        View(
            camera=shot.camera,
            background=shot.background,
            unseen=hands[key].links if key in hands else frozenset(),
        )
        for key, shot in shots.items()
    )
    size = batch_size(scene, views, ahead)
    renderer = Renderer(scene, size)
    moments = zip(instants, itertools.chain(skipped, itertools.repeat(())), strict=False)
    while batch := list(itertools.islice(moments, size)):
        poses = [rig.pose(state) for (state, _), _ in batch]
        shapes = [[*(before if skin.thickness else ()), skin.around(now)] for (_, now), before in batch]
        renderer.pose_batch([pose.link_in_world for pose in poses], shapes)
        places = np.reshape(
            [[shot.camera_in_world(p) for shot in shots.values()] for p in poses], (len(poses), -1, 4, 4)
        )
        for ((state, _), _), frames in zip(batch, renderer.draw_batch(views, places), strict=True):
            yield {
                key: hands[key].over(frame, state) if key in hands else frame
                for key, frame in zip(shots, frames, strict=True)
            }


def _with_cameras_moved(rig: Rig, shots: Collection[Shot]) -> list[Part]:
    """The rig's parts, with each wrist camera's body where its shot is. Left behind, it could fill the view.

    That body is whatever on the camera's link is nearer to the camera than to the link's joint.
    """
    parts, start = rig_parts(rig), rig.pose(rig.start)
    for mount in {shot.mount for shot in shots if shot.mount and shot.mount not in rig.description.views}:
        link, poses = int(rig.model.camera(mount).bodyid[0]), [s.pose for s in shots if s.mount == mount]
        if np.allclose(poses, np.eye(4)):
            continue
        mount_in_link = np.linalg.solve(start.link_in_world[link], start.camera_in_world[mount])
        move, kept = mount_in_link @ poses[0] @ np.linalg.inv(mount_in_link), []
        for part in parts:
            middle = part.vertices.mean(axis=0)
            nearer = np.linalg.norm(middle - mount_in_link[:3, 3]) < np.linalg.norm(middle)
            if part.link != link or part.finger or not nearer:
                kept.append(part)
            elif np.allclose(poses, poses[0]):  # Between two cameras on one wrist, it has no place.
                kept.append(replace(part, vertices=moved(move, part.vertices)))
        parts = kept
    return parts
