"""Where the arms, the object and the cameras go when a rig file does not say: a scaled `so101` layout."""

from dataclasses import dataclass

import numpy as np

from foldline.errors import BadInput, unknown_name
from foldline.sim1.rigs.adapting.posture import Posture
from foldline.sim1.rigs.description import Base, Setup, Table, View, Workspace
from foldline.sim1.rigs.rig_file import RigFile

# Shares of the arm's reach
_SIDE = 0.47  # Of the towel
SET_BACK = 0.56  # From the middle of the table to the first joint
_APART = 0.7
_MARGIN = 0.3  # Of table around a base
_SIDES = (0.1, 0.35)  # m
_FLUSH = 0.005  # m. A foot that reaches no further than this below its origin is meant to stand there.
_WRISTS = ("left_wrist", "right_wrist", "arm_wrist")


@dataclass(frozen=True, kw_only=True)
class Layout:
    """These parts of a `RigDescription`."""

    table: Table
    setup: Setup
    workspace: Workspace
    views: dict[str, View]


def lay_out(given: RigFile, posture: Posture) -> Layout:
    """Side by side at the near edge, facing an object at the table's origin."""
    reach, (ahead, aside, _) = posture.reach, posture.first_axis
    side = float(np.clip(_SIDE * reach, *_SIDES))
    height = min(posture.depth, 1.0) * (posture.depth > _FLUSH)
    left, right = (
        base or Base(x=_mm(x + aside), y=_mm(-SET_BACK * reach - ahead), z=_mm(height), yaw_deg=90)
        for base, x in (
            (given.setup.left_base, -_APART * reach / 2),
            (given.setup.right_base, _APART * reach / 2),
        )
    )
    start = given.setup.start_deg or tuple(np.degrees(posture.start).round(1).tolist())
    workspace = given.workspace or Workspace(
        size=(_mm(0.85 * side), _mm(1.15 * side)),
        x=(_mm(-0.12 * side), _mm(0.12 * side)),
        y=(_mm(-0.1 * side), _mm(0.1 * side)),
        yaw_deg=(-12, 12),
    )

    side, x, y = (float(np.mean(span)) for span in (workspace.size, workspace.x, workspace.y))
    bases = np.array([(base.x, base.y) for base in (left, right, given.setup.base) if base])
    room = side * np.array([2.2, 1.8])
    corners = np.vstack(
        [bases - _MARGIN * reach, bases + _MARGIN * reach, np.subtract((x, y), room), np.add((x, y), room)]
    )
    (x_min, y_min), (x_max, y_max) = corners.min(axis=0), corners.max(axis=0)

    def view(eye: tuple[float, float], target: tuple[float, float], fovy_deg: float) -> View:
        at, towards = ((_mm(x), _mm(y + side * far), _mm(side * up)) for far, up in (eye, target))
        return View(eye=at, target=towards, fovy_deg=fovy_deg)

    views = {"overhead": view((0.8, 3.75), (-0.2, 0), 42), "front": view((2.5, 1.5), (-0.25, 0.25), 45)}
    _check_cameras(given, views | given.views)
    return Layout(
        table=given.setup.table or given.table or (_mm(x_min), _mm(x_max), _mm(y_min), _mm(y_max)),
        setup=given.setup.model_copy(update={"left_base": left, "right_base": right, "start_deg": start}),
        workspace=workspace,
        views=views | given.views,
    )


def _check_cameras(given: RigFile, views: dict[str, View]) -> None:
    for name, view in views.items():
        if name in _WRISTS:
            raise BadInput(f"views.{name}: that is a wrist camera's mount. Rename it, or set wrist_camera.")
        if np.allclose(view.eye[:2], view.target[:2], rtol=0, atol=1e-6):
            raise BadInput(f"views.{name} looks straight down, so it has no up. Move its eye 1 mm along y.")
    for name, mount in given.recording.cameras.items():
        if mount not in (*views, *_WRISTS):
            raise BadInput(f"recording.cameras.{name}: {unknown_name('mount', mount, (*views, *_WRISTS))}")


def _mm(metres: float) -> float:
    return round(float(metres), 3)
