"""What is on the table when an episode starts, and the recipe's `[scene]` section that it is drawn from."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from foldline.settings import Range, Settings, draw, within
from foldline.sim1.objects.material import ClothSettings, Fabric, draw_fabric
from foldline.sim1.objects.mesh import ClothMesh, towel
from foldline.sim1.rigs.description import Workspace

RESTING_HEIGHT = 1e-3  # m: about where one layer settles


class SceneSettings(Settings):
    """The towel's size and place. What is left out suits the rig."""

    width: Annotated[Range, within(0.08, 1, "m")] | None = None
    """From left to right."""
    length: Annotated[Range, within(0.08, 1, "m")] | None = None
    """From near to far: the way it is folded."""
    x: Annotated[Range, within(-1, 1, "m")] | None = None
    y: Annotated[Range, within(-1, 1, "m")] | None = None
    yaw_deg: Annotated[Range, within(-45, 45, "degrees")] | None = None

    def ranges(self, workspace: Workspace) -> dict[str, tuple[float, float]]:
        """Every range by name, with the rig's in place of those left out."""
        return {
            "width": self.width or workspace.size,
            "length": self.length or workspace.size,
            "x": self.x or workspace.x,
            "y": self.y or workspace.y,
            "yaw_deg": self.yaw_deg or workspace.yaw_deg,
        }


class Towel(Settings):
    """One towel, lying flat. The fields mean what those of `SceneSettings` and `ClothSettings` do."""

    width: float
    length: float
    x: float = 0.0
    y: float = 0.0
    yaw_deg: float = 0.0
    vertices: int = 25
    fabric: Fabric = Fabric()

    def mesh(self) -> ClothMesh:
        """Its cells are about square, with `vertices` along the longer side."""
        columns, rows = (
            max(3, 1 + round((self.vertices - 1) * side / max(self.width, self.length)))
            for side in (self.width, self.length)
        )
        return towel(self.width, self.length, columns, rows)

    def positions(self) -> NDArray[np.float64]:
        """[V, 3] m, of the mesh's vertices."""
        return self.mesh().laid_flat((self.x, self.y), np.radians(self.yaw_deg), RESTING_HEIGHT)

    def point(self, across: float, along: float, height: float) -> NDArray[np.float64]:
        """[3] m in the table frame, for a place `across` to the right of its middle and `along` beyond it."""
        cos, sin = np.cos(np.radians(self.yaw_deg)), np.sin(np.radians(self.yaw_deg))
        return np.array([self.x + cos * across - sin * along, self.y + sin * across + cos * along, height])


def draw_towel(
    scene: SceneSettings, cloth: ClothSettings, workspace: Workspace, rng: np.random.Generator
) -> Towel:
    """One towel from the recipe's ranges."""
    place = {name: draw(rng, bounds) for name, bounds in scene.ranges(workspace).items()}
    return Towel(**place, vertices=cloth.vertices, fabric=draw_fabric(cloth, rng))
