"""The recipe's `[cameras]` section, and where it puts each camera on a rig."""

import itertools
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from foldline.datasets.cameras import feature_key
from foldline.errors import BadInput
from foldline.settings import Settings
from foldline.sim1.render import Camera, LookSettings, look_at
from foldline.sim1.render.camera import MOST_COEFFICIENTS
from foldline.sim1.render.distortion import covering
from foldline.sim1.render.viewpoint import Mounted, Viewpoint, with_more_k1
from foldline.sim1.rigs import Rig, describe_rig
from foldline.sim1.rigs.description import Point

_FARTHEST = 20.0  # m from the origin, along any axis
_FARTHEST_FROM_A_WRIST = 0.5  # m
_LEAST_SINE = 1e-3  # Between `up` and the line of sight


class CameraSettings(Settings):
    """One camera. What is left out comes from the reference, or else from the rig."""

    mount: str | None = None
    """`overhead`, `front`, `left_wrist` or `right_wrist`."""
    height: int | None = Field(None, ge=16, le=2160)
    """The picture's height in pixels."""
    width: int | None = Field(None, ge=16, le=3840)
    """Its width in pixels."""
    fovy_deg: float | None = Field(None, ge=5, le=150)
    """The field of view from the top edge to the bottom edge."""
    eye: Point | None = None
    """Where it is, in m. A fixed camera's points are in the table frame. A wrist camera's are from its mount:
    x to the right of the mount's picture, y up it, and -z ahead."""
    target: Point | None = None
    """Any point in the middle of its picture."""
    up: Point | None = None
    """A direction that points up in its picture."""
    supersample: int = Field(1, ge=1, le=4)
    """Colour samples a pixel along each axis. 2 smooths edges, at about three times the cost."""
    distortion: tuple[float, ...] = ()
    """OpenCV's coefficients, in its order: k1, k2, p1, p2, k3, k4, k5, k6. Any at the end may be left out."""

    @field_validator("distortion", mode="before")
    @classmethod
    def _as_opencv_prints_them(cls, given: Any) -> Any:
        if isinstance(given, list | tuple) and len(given) == 1 and isinstance(given[0], list | tuple):
            given = given[0]
        if isinstance(given, list | tuple) and any(given[MOST_COEFFICIENTS:]):
            raise ValueError("thin-prism and tilt coefficients are not supported. Calibrate without them")
        return given[:MOST_COEFFICIENTS] if isinstance(given, list | tuple) else (given,)

    @field_validator("eye", "target")
    @classmethod
    def _in_metres(cls, point: Point | None) -> Point | None:
        if point and max(map(abs, point)) > _FARTHEST:
            raise ValueError(f"{list(point)} is over {_FARTHEST:g} m away. Give it in metres")
        return point

    def placed(self, pose: NDArray[np.float64]) -> Self:
        """With the [4, 4] `pose`, in the frame that `own_pose` gives it in, to a tenth of a millimetre."""
        points = {"eye": pose[:3, 3], "target": pose[:3, 3] - pose[:3, 2], "up": pose[:3, 1]}
        return self.model_copy(update={key: tuple((p.round(4) + 0.0).tolist()) for key, p in points.items()})


def is_fixed(mount: str, rig: Rig) -> bool:
    """Whether a camera there stands still in the table frame."""
    return mount in rig.description.views


def mounted(cameras: Mapping[str, CameraSettings] | None, rig: str) -> dict[str, Mounted]:
    """Resolved cameras on the rig of that name, by feature key, as `draw_look` takes them."""
    views, found = describe_rig(rig).views, {}
    for name, camera in (cameras or {}).items():
        view = views.get(camera.mount or "")
        eye = (camera.eye or view.eye) if view else None
        found[feature_key(name)] = Mounted(eye=eye, distortion=camera.distortion)
    return found


def check_lenses(cameras: Mapping[str, CameraSettings], look: LookSettings, rig: Rig) -> None:
    """Refuse a resolved camera whose distortion cannot be drawn, at either end of what `look` adds to it."""
    for name, camera in cameras.items():
        section = "fixed_cameras" if is_fixed(camera.mount or "", rig) else "wrist_cameras"
        jitter = getattr(look, section)
        usual = Camera(height=camera.height or 1, width=camera.width or 1, fovy_deg=camera.fovy_deg or 1)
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
