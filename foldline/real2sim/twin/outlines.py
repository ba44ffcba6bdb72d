"""A towel's edges against the pictures. One rectangle on the table must explain every camera's view of it."""

from collections.abc import Sequence
from typing import Self

import cv2
import numpy as np

from foldline.real2sim.twin.model import NEAREST, Model, Posed, View
from foldline.real2sim.twin.mosaic import Still
from foldline.real2sim.twin.pictures import Map, colour_codes, find_edges
from foldline.real2sim.twin.solver import Indices, Quadratic, cauchy
from foldline.sim1.arrays import Floats

_POINTS = 16  # Along each side
_FAR = 4.0  # Pixels. Errors of several times this still pull.
_WEIGHT = 2.0  # Nothing else says how far the object is from the hands, which is what a replay needs most.
_UNEVEN = 0.003  # m by which a real towel's edge strays from a straight line


def _perimeter(rectangle: Floats, shares: Floats) -> Floats:
    """[N, 3] the points at `shares` [N, 3] of its width, its length and its thickness, from its middle."""
    plan = (shares[:, :2] * rectangle[3:5]) @ (1, 1j) * np.exp(1j * rectangle[2]) + complex(*rectangle[:2])
    return np.column_stack([plan.real, plan.imag, shares[:, 2] * rectangle[5]])


def _edges(posed: Posed, frame: int, rectangle: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Points round it: their shares [N, 3], pixels [N, 2], outward normals [N, 2] and depths [N]."""
    outward = np.repeat(1j ** np.arange(4), _POINTS)
    plan = outward * (0.5 + 1j * np.tile(np.linspace(-0.44, 0.44, _POINTS), 4))
    shares = np.column_stack([plan.real, plan.imag, 0 * plan.real])
    along = np.column_stack([-outward.imag, outward.real, 0 * plan.real])
    # The outline runs along the bottom of the sides that face the camera, and along the top of the others.
    away = (_perimeter(rectangle, shares) - posed.camera_in_world[frame, :3, 3])[:, :2] @ (1, 1j)
    shares[:, 2] = (away * np.conj(outward * np.exp(1j * rectangle[2]))).real > 0
    seen, beside = (
        posed.in_camera(frame, _perimeter(rectangle, at)) for at in (shares, shares + 0.01 * along)
    )
    pixels = posed.pixels(seen)
    tangents = posed.pixels(beside) - pixels
    normals = tangents[:, ::-1] * (-1, 1) / (np.linalg.norm(tangents, axis=1, keepdims=True) + 1e-9)
    return shares, pixels, normals, seen[:, 2]


class OutlineTerm:
    """Points round a `rectangle`, each held to a line. It has `Rectangle.values` and a thickness."""

    def __init__(
        self, model: Model, view: View, rectangle: Indices, found: Sequence[Sequence[np.ndarray]]
    ) -> None:
        self.model, self.view, self._rectangle = model, view, rectangle
        every = [np.concatenate(column) for column in zip(*found, strict=True)]
        self._frames, self._shares, self._normals, self._targets, self._noise, self._weights = (
            column[every[-1] > 0.05] for column in every
        )

    @classmethod
    def towards(cls, model: Model, view: View, rectangle: Indices, own: Floats) -> Self:
        """To where a fixed camera now sees the edges of its `own` rectangle."""
        shares, pixels, normals, _ = _edges(model.posed(view), 0, np.append(own, 0))
        ones = np.ones(len(shares))
        found = (
            np.zeros(len(shares), np.intp),
            shares,
            normals,
            (pixels * normals).sum(axis=1),
            _FAR * ones,
            _FAR**2 * ones,
        )
        return cls(model, view, rectangle, [found])

    @classmethod
    def nearest(
        cls, model: Model, view: View, rectangle: Indices, pictures: Sequence[Still], odds: Map, reach: float
    ) -> Self:
        """To the edges within `reach` m of it in each still. `odds` are those of each colour code."""
        posed, found = model.posed(view), []
        for still in pictures:
            shares, pixels, normals, depths = _edges(posed, still.frame, model.parameters.values[rectangle])
            # A print is pooled over a few mm, and a near camera's search reaches as far on the table.
            per_metre = posed.focal[1] / np.maximum(depths, NEAREST)
            scale = float(np.median(per_metre))
            inside = cv2.GaussianBlur(
                odds[colour_codes(still.picture)], (0, 0), np.clip(0.002 * scale, 0.5, 4)
            )
            shifts, weights = find_edges(
                still.picture,
                (inside * still.clear).astype(np.float32),
                pixels,
                normals,
                np.clip(reach * scale, 3, 30),
            )
            noise = np.hypot(0.5, max(_UNEVEN, reach / 5) * per_metre / 2)
            weights = _WEIGHT * weights * (depths > 3 * NEAREST) / np.sqrt(len(pictures))
            frames = np.full(len(shares), still.frame)
            found.append((frames, shares, normals, (pixels * normals).sum(axis=1) + shifts, noise, weights))
        return cls(model, view, rectangle, found)

    def _errors(self, posed: Posed, rectangle: Floats) -> Floats:
        pixels = posed.pixels(posed.in_camera(self._frames, _perimeter(rectangle, self._shares)))
        return np.asarray(((pixels * self._normals).sum(axis=1) - self._targets) / self._noise)

    def __call__(self, values: Floats, derivatives: bool) -> Quadratic:
        posed, rectangle = self.model.posed(self.view, values), values[self._rectangle]
        errors, columns, jacobian = self._errors(posed, rectangle), None, None
        if derivatives and len(errors):
            columns, both = posed.jacobian(
                self._frames, 0 * self._frames, _perimeter(rectangle, self._shares)
            )
            own = [(self._errors(posed, rectangle + step) - errors) / 1e-4 for step in 1e-4 * np.eye(6)]
            jacobian = np.column_stack(
                [np.einsum("mi,mic->mc", self._normals / self._noise[:, None], both), *own]
            )
            columns = np.append(columns, self._rectangle)
        return cauchy(errors, self._weights, columns, jacobian)
