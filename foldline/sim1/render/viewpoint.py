"""How far a camera is from its usual place and lens in one episode."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from foldline.settings import Range, Settings, draw, within
from foldline.sim1.render.camera import Camera

_FOVY_LIMITS = 2.0, 160.0


class Jitter(Settings):
    """How a camera differs between episodes. Each camera draws its own, and keeps it for the episode."""

    shift: Annotated[Range, within(0, 0.5, "m")] = (0, 0)
    """How far it moves, in any direction."""
    turn_deg: Annotated[Range, within(0, 45, "degrees")] = (0, 0)
    """The angle that it turns through, about any axis."""
    fovy_deg: Annotated[Range, within(-30, 30, "degrees")] = (0, 0)
    """Added to its field of view."""
    k1: Annotated[Range, within(-0.5, 0.5)] = (0, 0)
    """Added to the first of its distortion coefficients. Below 0 is barrel distortion."""


class WristJitter(Jitter):
    """How wrist cameras vary between episodes."""

    shift: Annotated[Range, within(0, 0.05, "m")] = (0, 0)
    """How far it moves, in any direction."""


class FixedJitter(Jitter):
    """How fixed cameras vary between episodes. They can also go round the table."""

    orbit_deg: Annotated[Range, within(-180, 180, "degrees")] = (0, 0)
    """How far it goes round the upright line through the table's origin, anticlockwise from above."""


@dataclass(frozen=True, kw_only=True)
class Mounted:
    """What drawing a viewpoint needs to know of a camera."""

    distortion: tuple[float, ...] = ()
    eye: tuple[float, float, float] | None = None
    """m in the table frame, or None for one on a wrist."""


class Viewpoint(Settings):
    """One camera in one episode."""

    shift: tuple[float, float, float] = (0, 0, 0)
    """m, in the camera's own frame."""
    turn_deg: tuple[float, float, float] = (0, 0, 0)
    """A rotation vector, in the camera's own frame."""
    orbit_deg: float = 0.0
    fovy_deg: float = 0.0
    """Added to its field of view."""
    distortion: tuple[float, ...] = ()
    """All its coefficients, in OpenCV's order. Empty keeps the camera's."""

    @property
    def orbit(self) -> NDArray[np.float64]:
        """[3, 3] the turn about the table's upright."""
        return np.asarray(Rotation.from_euler("z", self.orbit_deg, degrees=True).as_matrix())

    def pose(self, usual: NDArray[np.float64]) -> NDArray[np.float64]:
        """[4, 4] in the same frame as its `usual` pose."""
        orbit, nudge = np.eye(4), np.eye(4)
        orbit[:3, :3] = self.orbit
        nudge[:3, :3] = Rotation.from_rotvec(self.turn_deg, degrees=True).as_matrix()
        nudge[:3, 3] = self.shift
        return orbit @ usual @ nudge

    def camera(self, usual: Camera) -> Camera:
        """The `usual` one with this episode's lens."""
        fovy = float(np.clip(usual.fovy_deg + self.fovy_deg, *_FOVY_LIMITS))
        return replace(usual, fovy_deg=fovy, distortion=self.distortion or usual.distortion)


def draw_viewpoint(jitter: Jitter, distortion: tuple[float, ...], rng: np.random.Generator) -> Viewpoint:
    """For a camera whose usual coefficients are `distortion`."""
    directions = rng.normal(size=(2, 3))
    way, axis = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    return Viewpoint(
        shift=(way * draw(rng, jitter.shift) + 0.0).tolist(),
        turn_deg=(axis * draw(rng, jitter.turn_deg) + 0.0).tolist(),
        fovy_deg=draw(rng, jitter.fovy_deg),
        distortion=with_more_k1(distortion, draw(rng, jitter.k1)),
        orbit_deg=draw(rng, jitter.orbit_deg) if isinstance(jitter, FixedJitter) else 0,
    )


def with_more_k1(distortion: tuple[float, ...], more: float) -> tuple[float, ...]:
    """The coefficients with `more` added to the first."""
    return (sum(distortion[:1]) + more, *distortion[1:]) if more else distortion
