"""The page's bitmaps, as data URIs: frames of video, and the map of the workspace."""

import base64
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.alignment.arrays import Floats
from foldline.alignment.report.sections.workspace import Survey

_FRAME_WIDTH, _MAP_WIDTH, _MOST_REAL = 256, 720, 50
_BLUE = (214, 140, 74)  # BGR


@dataclass(frozen=True, kw_only=True)
class View:
    """The tips' paths from one direction. Lengths are in m, and lines in a box 1000 wide."""

    title: str
    across: tuple[float, float]
    up: tuple[float, float]
    height: float
    synthetic: str
    """A picture, since there may be a thousand paths."""
    real: str
    uncovered: str


def frame(rgb: NDArray[np.uint8]) -> str:
    """A JPEG, reduced if it is large."""
    scale = min(1.0, _FRAME_WIDTH / max(rgb.shape[:2]))
    size = max(1, round(rgb.shape[1] * scale)), max(1, round(rgb.shape[0] * scale))
    small = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
    return _uri("jpeg", cv2.imencode(".jpg", small[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 82])[1])


def views(survey: Survey) -> list[View]:
    """From above and from the side, each with one scale for both of its axes."""
    return [
        _view(survey, "From above: x to the robot's right, y away from it", [0, 1]),
        _view(survey, "From the side: y away from the robot, z up", [1, 2]),
    ]


def _view(survey: Survey, title: str, axes: list[int]) -> View:
    drawn = np.argsort(-survey.outside.mean(axis=(1, 2)), kind="stable")[:_MOST_REAL]  # The least covered
    made, real = survey.synthetic.tips[..., axes], survey.real.tips[drawn][..., axes]
    ends = np.vstack([np.quantile(made.reshape(-1, 2), [0.001, 0.999], axis=0), real.reshape(-1, 2)])
    shape = np.array([1, 0.66])
    size = shape * max((np.ptp(ends, axis=0) / shape).max() * 1.12, 0.05)
    low = (ends.min(axis=0) + ends.max(axis=0) - size) / 2

    def placed(points: Floats) -> Floats:
        """[..., 2] from the top left corner, in widths."""
        return np.asarray((points - low - [0, size[1]]) / size[0] * [1, -1])

    passes = np.zeros((round(_MAP_WIDTH * shape[1]), _MAP_WIDTH), np.float32)
    lines = (placed(made).clip(-1, 2) * _MAP_WIDTH).swapaxes(1, 2).reshape(-1, made.shape[1], 2)
    batches = np.array_split(lines.round().astype(np.int32), min(len(lines), 60))
    for batch in batches:
        layer = np.zeros(passes.shape, np.uint8)
        passes += cv2.polylines(layer, list(batch), False, (1,), 9)
    opacity = cv2.GaussianBlur(
        np.where(passes > 0, 45 + 110 * np.sqrt(passes / passes.max()), 0), (0, 0), 1.2
    )
    picture = np.dstack([np.full((*passes.shape, 3), _BLUE), opacity // 6 * 6]).astype(np.uint8)

    covered, uncovered = [], []
    for path, outside in zip(placed(real) * 1000, survey.outside[drawn], strict=True):
        for points, out in zip(path.swapaxes(0, 1), outside.T, strict=True):
            text = [f"{x:.0f} {y:.0f}" for x, y in points]
            covered.append("M" + "L".join(text))
            steps = np.flatnonzero(out[:-1] & out[1:])
            uncovered += [f"M{text[n]}L{text[n + 1]}" for n in steps]
            uncovered += [f"M{text[n]}h0" for n in np.setdiff1d(np.flatnonzero(out), [*steps, *steps + 1])]
    return View(
        title=title,
        across=(low[0], low[0] + size[0]),
        up=(low[1], low[1] + size[1]),
        height=1000 * shape[1],
        synthetic=_uri("png", cv2.imencode(".png", picture, [cv2.IMWRITE_PNG_COMPRESSION, 6])[1]),
        real="".join(covered),
        uncovered="".join(uncovered),
    )


def _uri(kind: str, data: NDArray[np.uint8]) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data.tobytes()).decode()}"
