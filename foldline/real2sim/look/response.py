"""A camera's colour response, vignette, blur and shutter, from how its frames differ from the twin's.

The two are never quite in line, so they are compared by their statistics, one kind of surface at a time.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from foldline.datasets.episode import Label
from foldline.real2sim.look.pairs import Pair
from foldline.real2sim.replay.masks import Picture
from foldline.real2sim.twin.pictures import grown
from foldline.sim1.arrays import Floats
from foldline.sim1.render.response import Response
from foldline.sim1.sensors.camera import motion_blurred

Mask = NDArray[np.bool_]

ARMS = (Label.LEFT_ARM, Label.RIGHT_ARM)
_QUANTILES = np.linspace(0.1, 0.9, 9)
_FEWEST, _MOST = 200, 3000  # Pixels of one surface
_MIXES = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, -1, 0], [0, -1, 1]]).T  # Whose quantiles are matched
_PRIOR = np.array(
    [0.4] * 3 + [40] * 3 + [0.4]
)  # Deviations of the gains' logarithms, the lifts and saturation
_UNEVEN = 5.0  # The three colours differ less. A scene of few colours would otherwise get a wild response.
_BLURS = (-1, -0.6, -0.3, 0, 0.4, 0.5, 0.6, 0.75, 0.9, 1.1, 1.4, 1.8, 2.5)
_OPEN = (0, 0.25, 0.5, 0.75, 1)  # Shares of a frame


def drawn(pair: Pair) -> list[tuple[int, ...]]:
    """The labels of each kind of surface that is drawn for its camera, and is not a photo."""
    shot = pair.replayed.shot
    return [
        (Label.OBJECT,),
        *[ARMS] * (not shot.fingers),
        *[(Label.TABLE, Label.BACKGROUND)] * (not shot.background),
    ]


def colours(pairs: Sequence[Pair], labels: Sequence[int]) -> tuple[Floats, Floats, Floats] | None:
    """[N, 3] the drawn and the real colours of a surface, and [N] how far off centre they are.

    None if few.
    """
    found = []
    for pair in pairs:
        (real, trust), (height, width) = pair.aligned, pair.real.shape[:2]
        inside = grown(np.isin(pair.frame.mask, labels), -1)
        rows, columns = np.nonzero(inside & (trust >= (np.median(trust[inside]) if inside.any() else 1)))
        off = ((2 * rows - height) ** 2 + (2 * columns - width) ** 2) / (height**2 + width**2)
        found.append(np.column_stack([pair.frame.rgb[rows, columns], real[rows, columns], off]))
    every = np.concatenate([np.zeros((0, 7)), *found])
    few = (
        np.random.default_rng(0).permutation(every)[:_MOST]
        if len(every) < 10 * _MOST
        else every[:: len(every) // _MOST]
    )
    return (few[:, :3], few[:, 3:6], few[:, 6]) if len(every) >= _FEWEST else None


def fit_response(pairs: Sequence[Pair]) -> Response:
    """From one camera's `pairs`, drawn with none."""
    kinds = {labels: found for labels in drawn(pairs[0]) if (found := colours(pairs, labels))}
    if not kinds:
        return Response()
    vignette = _vignette(*kinds[table]) if (table := (Label.TABLE, Label.BACKGROUND)) in kinds else 0.0
    wanted = [np.quantile(real @ _MIXES, _QUANTILES, axis=0) for _, real, _ in kinds.values()]

    def response(values: Floats) -> Response:
        gain = np.exp(values[:3]).round(3)
        lift = values[3:6].round(1) + 0.0
        saturation = np.exp(values[6]).round(2)
        return Response(gain=gain.tolist(), lift=lift.tolist(), saturation=saturation, vignette=vignette)

    def errors(values: Floats) -> Floats:
        own = (values[:6] / _PRIOR[:6]).reshape(2, 3)
        found = [values / _PRIOR, _UNEVEN * (own - own.mean(axis=1, keepdims=True)).ravel()]
        for (ours, _, off), theirs in zip(kinds.values(), wanted, strict=True):
            dim = ours * (1 - vignette * off[:, None])
            grey = dim @ (0.299, 0.587, 0.114)
            shown = (grey[:, None] + np.exp(values[6]) * (dim - grey[:, None])) * np.exp(values[:3]) + values[
                3:6
            ]
            found.append((np.quantile(shown.clip(0, 255) @ _MIXES, _QUANTILES, axis=0) - theirs).ravel() / 15)
        return np.concatenate(found)

    best = least_squares(
        errors, np.zeros(7), bounds=(-2.5 * _PRIOR, 2.5 * _PRIOR), x_scale=_PRIOR, max_nfev=20
    )
    return response(best.x).model_copy(update={"blur": _blur(pairs)})


def _vignette(ours: Floats, real: Floats, off: Floats) -> float:
    ratio, rings = (real.sum(axis=1) + 20) / (ours.sum(axis=1) + 20), np.array_split(np.argsort(off), 8)
    places, ratios = ([np.median(each[ring]) for ring in rings] for each in (off, ratio))
    slope, middle = np.polyfit(places, ratios, 1)
    return round(float(np.clip(-slope / max(middle, 0.1), 0, 0.6)), 2)


def _sharpness(picture: Picture, where: Mask) -> float:
    """The logarithm of its fine contrast over its coarse. The finest, which is mostly noise, is left out."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)
    fine, middle, coarse = (cv2.GaussianBlur(grey, (0, 0), sigma)[where] for sigma in (0.6, 1.2, 3))
    return float(np.log((np.mean((fine - middle) ** 2) + 0.1) / (np.mean((middle - coarse) ** 2) + 0.1)))


def _where_drawn(pairs: Sequence[Pair]) -> list[tuple[Pair, Mask]]:
    """From the stillest to the fastest."""
    masks = [(pair, grown(np.isin(pair.frame.mask, sum(drawn(pair), ())), 2)) for pair in pairs]
    shown = [(pair, mask) for pair, mask in masks if mask.sum() > _FEWEST]
    return sorted(shown, key=lambda one: cv2.absdiff(one[0].frame.rgb, one[0].before)[one[1]].mean())


def _blur(pairs: Sequence[Pair]) -> float:
    shown = _where_drawn(pairs)
    if not (still := shown[: min(len(shown) // 2, 12)]):
        return 0.0
    wanted = [_sharpness(pair.real, mask) for pair, mask in still]

    def error(blur: float) -> float:
        ours = [_sharpness(Response(blur=blur).focused(pair.frame.rgb), mask) for pair, mask in still]
        return float(abs(np.median(np.subtract(ours, wanted))))

    return float(min(_BLURS, key=error))


def fit_shutter(pairs: Sequence[Pair]) -> float:
    """The share of a frame for which it is open: that at which the twin's frames lose as much by moving."""
    shown = _where_drawn(pairs)
    if not (count := min(len(shown) // 3, 12)):
        return 0.0

    def error(share: float) -> float:
        gaps = [
            _sharpness(motion_blurred(pair.frame.rgb, pair.before, share), mask) - _sharpness(pair.real, mask)
            for pair, mask in shown[:count] + shown[-count:]
        ]
        return float(abs(np.median(gaps[count:]) - np.median(gaps[:count])))

    return float(min(_OPEN, key=error))
