"""A gizmo in the scene, with fields in the panel that say the same."""

from collections.abc import Callable
from functools import partial

import numpy as np
import viser
from scipy.spatial.transform import Rotation

from foldline.sim1.arrays import Floats
from foldline.viewer.server import Page

_FARTHEST = 5.0  # m


class Gizmo:
    """Its turn starts at none, so that its arrows start along the table's axes."""

    def __init__(
        self,
        page: Page,
        node: str,
        label: str,
        moved: Callable[[Floats, Rotation], None],
        level: bool = False,
    ) -> None:
        """`moved` is given its place in m, and its turn. A `level` one is dragged only over the table."""
        self._moved, self._dragged = moved, False
        self._handle = page.scene.add_transform_controls(
            node, scale=0.12, line_width=4, depth_test=False, active_axes=(True, True, not level)
        )
        self._place = page.gui.add_vector3(f"{label} (cm)", (0, 0, 0), step=0.1)
        self._turn = page.gui.add_vector3("Turn (°)", (0, 0, 0), step=1)

        async def dragged(event: viser.TransformControlsEvent) -> None:
            await page.queued(partial(self._from_the_scene, event.phase != "end"))(event)

        self._handle.on_update(dragged)
        for field in (self._place, self._turn):
            field.on_update(page.queued(self._from_the_fields))

    def set(self, place: Floats, turn: Rotation) -> None:
        """Where things have really gone. Under the mouse, it catches up when it is let go."""
        for field, values in ((self._place, 100 * place), (self._turn, turn.as_euler("xyz", degrees=True))):
            if np.abs(values - field.value).max() > 0.051:  # What is being typed is left alone.
                field.value = tuple((values.round(1) + 0.0).tolist())
        if not self._dragged:
            self._handle.position, self._handle.wxyz = place, turn.as_quat(scalar_first=True)

    def remove(self) -> None:
        """With its fields."""
        for handle in (self._handle, self._place, self._turn):
            handle.remove()

    def _from_the_scene(self, dragged: bool) -> None:
        self._dragged = dragged
        self._report(self._handle.position, Rotation.from_quat(self._handle.wxyz, scalar_first=True))

    def _from_the_fields(self) -> None:
        self._dragged = False
        if np.isfinite([self._place.value, self._turn.value]).all():
            self._report(
                np.array(self._place.value) / 100, Rotation.from_euler("xyz", self._turn.value, degrees=True)
            )

    def _report(self, place: Floats, turn: Rotation) -> None:
        self._moved(np.clip(place, -_FARTHEST, _FARTHEST), turn)
