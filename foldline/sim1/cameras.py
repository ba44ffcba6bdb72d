"""The recipe's `[cameras]` section, and where it puts each camera on a rig."""

import itertools
from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, field_validator

from foldline.datasets import CameraFormat
from foldline.datasets.cameras import feature_key
from foldline.errors import BadInput
from foldline.settings import Settings
from foldline.sim1.render import Camera, LookSettings, look_at
from foldline.sim1.render.camera import MOST_COEFFICIENTS
from foldline.sim1.render.distortion import covering
from foldline.sim1.render.response import Response
from foldline.sim1.render.viewpoint import Mounted, Viewpoint, with_more_k1
from foldline.sim1.rigs import Rig, describe_rig
from foldline.sim1.rigs.description import Point

_FARTHEST = 20.0  # m from the origin, along any axis
_FARTHEST_FROM_A_WRIST = 0.5  # m
_LEAST_SINE = 1e-3  # Between `up` and the line of sight


def _in_metres(point: Point) -> Point:
    if max(map(abs, point)) > _FARTHEST:
        raise ValueError(f"{list(point)} is over {_FARTHEST:g} m away. Give it in metres")
    return point


def _near_the_middle(centre: tuple[float, float]) -> tuple[float, float]:
    if max(map(abs, centre)) > 0.5:
        raise ValueError("give shares of the picture's width and height, from -0.5 to 0.5, and not pixels")
    return centre


Place = Annotated[Point, AfterValidator(_in_metres)]


class Placement(Settings):
    """A further place of a camera that was moved between recordings. What is left out is the camera's own."""

    eye: Place | None = None
    """Where it is, in m."""
    target: Place | None = None
    """Any point on its optical axis."""
    up: Point | None = None
    """A direction that points up in its picture."""
    background: str = ""
    """The empty scene from there. Left out, the scene is drawn, unless the camera has not moved."""


class CameraSettings(Settings):
    """One camera. What is left out comes from the reference, or else from the rig."""

    mount: str | None = None
    """`overhead`, `front`, `left_wrist` or `right_wrist`. A rig with one arm has `arm_wrist`."""
    height: int | None = Field(None, ge=16, le=2160)
    """The picture's height in pixels."""
    width: int | None = Field(None, ge=16, le=3840)
    """Its width in pixels."""
    fovy_deg: float | None = Field(None, ge=5, le=150)
    """The field of view from the top edge to the bottom edge."""
    pixel_aspect: float = Field(1.0, ge=0.2, le=5)
    """fx / fy. It is 0.75 for a 4:3 picture that is stored as a square."""
    centre: Annotated[tuple[float, float], AfterValidator(_near_the_middle)] = (0.0, 0.0)
    """The principal point from the picture's middle, as shares of the width and height: right, and down."""
    eye: Place | None = None
    """Where it is, in m. A fixed camera's points are in the table frame. A wrist camera's are from its mount:
    x to the right of the mount's picture, y up it, and -z ahead."""
    target: Place | None = None
    """Any point on its optical axis."""
    up: Point | None = None
    """A direction that points up in its picture."""
    supersample: int = Field(1, ge=1, le=4)
    """Colour samples a pixel along each axis. 2 smooths edges, at about three times the cost."""
    distortion: tuple[float, ...] = ()
    """OpenCV's coefficients, in its order: k1, k2, p1, p2, k3, k4, k5, k6. Any at the end may be left out."""
    background: str = ""
    """A fixed camera's picture of the empty scene, relative to this file. It is shown in place of the table
    and the room."""
    fingers: str = ""
    """A wrist camera's pictures of its own fingers, shown in place of the hand: a row of them, above a row of
    their masks."""
    finger_openings: tuple[Annotated[float, Field(ge=0, le=1)], ...] = ()
    """The gripper's opening in each, ascending from 0 (closed) to 1."""
    response: Response = Response()
    moved: tuple[Placement, ...] = ()
    """Its further places. Each attempt draws one number, and all cameras take their place of that number."""

    @field_validator("distortion", mode="before")
    @classmethod
    def _as_opencv_prints_them(cls, given: Any) -> Any:
        if isinstance(given, list | tuple) and len(given) == 1 and isinstance(given[0], list | tuple):
            given = given[0]
        if isinstance(given, list | tuple) and any(given[MOST_COEFFICIENTS:]):
            raise ValueError("thin-prism and tilt coefficients are not supported. Calibrate without them")
        return given[:MOST_COEFFICIENTS] if isinstance(given, list | tuple) else (given,)

    def in_group(self, group: int) -> Self:
        """At its own place for group 0, or at `moved[group - 1]`. With no list, it stays put."""
        changes: dict[str, Any] = {}
        if group and self.moved:
            place = self.moved[group - 1]
            changes = place.model_dump(exclude={"background"}, exclude_none=True)
            changes["background"] = place.background or ("" if changes else self.background)
        return self.model_copy(update=changes | {"moved": ()})

    def placed(self, pose: NDArray[np.float64]) -> Self:
        """With the [4, 4] `pose`, in the frame that `own_pose` gives it in, to a tenth of a millimetre."""
        points = {"eye": pose[:3, 3], "target": pose[:3, 3] - pose[:3, 2], "up": pose[:3, 1]}
        return self.model_copy(update={key: tuple((p.round(4) + 0.0).tolist()) for key, p in points.items()})


def without_photos(camera: CameraSettings) -> CameraSettings:
    """One that draws the whole scene, and names no file."""
    return camera.model_copy(update={"background": "", "fingers": "", "finger_openings": (), "moved": ()})


def is_fixed(mount: str, rig: Rig) -> bool:
    """Whether a camera there stands still in the table frame."""
    return mount in rig.description.views


def intrinsics(camera: CameraSettings, size: CameraFormat, rig: Rig) -> Camera:
    """A camera that takes pictures of `size`."""
    return Camera(
        height=size.height,
        width=size.width,
        fovy_deg=camera.fovy_deg or rig.fovy_deg(camera.mount or rig.mounts[0]),
        supersample=camera.supersample,
        distortion=camera.distortion,
        pixel_aspect=camera.pixel_aspect,
        centre=camera.centre,
        response=camera.response,
    )


def group_count(cameras: Mapping[str, CameraSettings] | None) -> int:
    """How many places the cameras have."""
    counts = {name: len(camera.moved) for name, camera in (cameras or {}).items() if camera.moved}
    if len(set(counts.values())) > 1:
        lengths = ", ".join(f"cameras.{name}.moved has {count}" for name, count in counts.items())
        raise BadInput(
            f"Cameras take their places together, so their lists must be equally long, but {lengths}. "
            "Write {} for a camera that stayed where it was."
        )
    return 1 + max(counts.values(), default=0)


def check_places(cameras: Mapping[str, CameraSettings], rig: Rig) -> None:
    """Refuse a resolved camera's pose that cannot be, or a background that it cannot show."""
    for group, (name, camera) in itertools.product(range(group_count(cameras)), cameras.items()):
        key = f"{name}.moved.{group - 1}" if group and camera.moved else name
        own_pose(key, camera.in_group(group), rig)
        if camera.in_group(group).background and not is_fixed(camera.mount or "", rig):
            raise BadInput(
                f"cameras.{key}.background: a camera on {camera.mount} moves, so it has no one background. "
                "Remove it, and give look.table_photos."
            )
        if camera.fingers and is_fixed(camera.mount or "", rig):
            raise BadInput(f"cameras.{name}.fingers: only a wrist camera has fingers of its own. Remove it.")
        if camera.fingers and not (camera.finger_openings and np.all(np.diff(camera.finger_openings) > 0)):
            raise BadInput(
                f"cameras.{name}.finger_openings: give one for each picture in `fingers`, in ascending order."
            )


def mounted(cameras: Mapping[str, CameraSettings] | None, rig: str, group: int = 0) -> dict[str, Mounted]:
    """Resolved cameras on the rig of that name, by feature key, as `draw_look` takes them."""
    views, found = describe_rig(rig).views, {}
    for name, camera in (cameras or {}).items():
        view = views.get(camera.mount or "")
        eye = (camera.in_group(group).eye or view.eye) if view else None
        found[feature_key(name)] = Mounted(eye=eye, distortion=camera.distortion)
    return found


def check_lenses(cameras: Mapping[str, CameraSettings], look: LookSettings, rig: Rig) -> None:
    """Refuse a resolved camera whose distortion cannot be drawn, at either end of what `look` adds to it."""
    for name, camera in cameras.items():
        section = "fixed_cameras" if is_fixed(camera.mount or "", rig) else "wrist_cameras"
        jitter = getattr(look, section)
        usual = intrinsics(camera, CameraFormat(height=camera.height or 1, width=camera.width or 1), rig)
        for k1, wider in itertools.product(jitter.k1, jitter.fovy_deg):
            end = Viewpoint(fovy_deg=wider, distortion=with_more_k1(camera.distortion, k1)).camera(usual)
            try:
                if any(end.distortion):
                    covering(end)
            except ValueError as error:
                keys = [f"cameras.{name}.distortion"] * any(camera.distortion) + [
                    f"look.{section}.k1"
                ] * bool(k1)
                raise BadInput(
                    f"{' with '.join(keys)} is too strong for {name}'s {end.fovy_deg:g} degree view: "
                    f"{error}. Use smaller values, in OpenCV's order: k1, k2, p1, p2, k3."
                ) from error


def own_pose(name: str, camera: CameraSettings, rig: Rig) -> NDArray[np.float64]:
    """[4, 4] a resolved camera's pose: in the table frame if it is fixed, and else in its mount's."""
    view = rig.description.views.get(camera.mount or "")
    eye = np.array(camera.eye or (view.eye if view else (0, 0, 0)), np.float64)
    if not view and np.linalg.norm(eye) > _FARTHEST_FROM_A_WRIST:
        raise BadInput(
            f"cameras.{name}.eye is {np.linalg.norm(eye):.2f} m from the wrist. Give it in metres from the "
            f"{camera.mount} mount, and not in the table frame."
        )
    sight = np.subtract(camera.target or (view.target if view else eye - (0, 0, 1)), eye)
    if np.linalg.norm(sight) < 1e-6:
        raise BadInput(f"cameras.{name}: eye and target are the same point. Set a target that it looks at.")
    # A camera that is aimed along the usual `up`, such as straight down, keeps its mount's sense of up.
    usual = [(0, 0, 1), look_at(view.eye, view.target)[:3, 1]] if view else [(0, 1, 0), (0, 0, 1)]
    for up in np.array([camera.up] if camera.up else usual, np.float64):
        if np.linalg.norm(np.cross(up, sight)) > _LEAST_SINE * np.linalg.norm(up) * np.linalg.norm(sight):
            return look_at(eye, eye + sight, up / np.linalg.norm(up))
    raise BadInput(
        f"cameras.{name}.up lies along the line from eye to target. Give a direction across that line."
    )
