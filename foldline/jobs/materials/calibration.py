"""Fitting a material to recorded tracks, and scoring it on others."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldline import manifest
from foldline.alignment.fitting import Values, fit
from foldline.datasets import Track
from foldline.errors import BadInput, FellShort
from foldline.jobs.execution.placement import Choice, place
from foldline.jobs.execution.pool import Crash, Pool
from foldline.jobs.materials.clips import Clips
from foldline.jobs.materials.overlay import draw_overlay
from foldline.jobs.materials.unknowns import fitted_stock, never_fitted, stock_with, unknowns
from foldline.jobs.reporter import Reporter
from foldline.sim1.devices import Device, Method
from foldline.sim1.objects.stock import Stock, open_stock, write_stock
from foldline.sim1.replay.baseline import without_physics
from foldline.sim1.replay.drive import Drive
from foldline.sim1.replay.preparing import make_drive

_GENERATIONS = {"rope": 32, "cloth": 14}
_BATCH = {"rope": 8, "cloth": 2}  # Clips a generation
_WORST = 0.25  # Of the object's size: no glitch counts for more than this in the fit.


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """A fitted material. Errors are in m, as `Track.error` measures them."""

    stock: Stock
    unconstrained: tuple[str, ...]
    """What was fitted, and makes too little difference to be known."""
    kept: tuple[str, ...]
    """What such recordings cannot show, and is the starting material's."""
    fitting_error: float
    scoring_error: float | None
    """None if no clip was set aside."""
    starting_error: float
    """Of the starting material, on the scoring clips if there are any."""
    error_without_physics: float
    """Likewise, of keeping the first shape and following the held points."""
    picture: Path


def _errors(
    stocks: Sequence[Stock], drive: Drive, track: Track, worst: float, method: Method, device: Device
) -> list[float]:
    """Each material's error on one track, in m. No point, and no replay that stops, is over `worst`."""
    from foldline.sim1.replay.running import replay  # Only workers load Taichi.

    replays = replay(drive, stocks, method, device)
    return [worst if one.stopped else float(track.error(one.points, worst)) for one in replays]


def _points(stock: Stock, drive: Drive, method: Method, device: Device) -> NDArray[np.float64]:
    """One track's points, [T, N, 3] m."""
    from foldline.sim1.replay.running import replay

    return replay(drive, [stock], method, device)[0].points


class _Replayer:
    """Spreads clips over a pool's workers."""

    def __init__(
        self, pool: Pool, tracks: Sequence[Track], drives: Sequence[Drive], how: tuple[str, str]
    ) -> None:
        self._pool, self._tracks, self._drives, self._how = pool, tracks, drives, how

    def errors(self, stocks: Sequence[Stock], clips: Sequence[int]) -> NDArray[np.float64]:
        """[stocks, clips], with glitches capped."""
        calls = [(self._drives[c], self._tracks[c], _WORST * np.ptp(self._tracks[c].rest)) for c in clips]
        return np.transpose(self._each(_errors, stocks, calls))

    def points(self, stock: Stock, clips: Sequence[int]) -> list[NDArray[np.float64]]:
        """[T, N, 3] for each clip."""
        return self._each(_points, stock, [(self._drives[clip],) for clip in clips])

    def _each(
        self, function: Callable[..., Any], first: object, calls: Sequence[tuple[object, ...]]
    ) -> list[NDArray[np.float64]]:
        results = {}
        for key, result in self._pool.each(function, enumerate((first, *call, *self._how) for call in calls)):
            if isinstance(result, Crash):
                raise FellShort(f"A replay crashed on every try ({result.error}). Mend that, and run again.")
            results[key] = result
        return [results[key] for key in range(len(calls))]


def calibrate(
    clips: Clips,
    out: Path,
    pool: Pool,
    *,
    material: str | None = None,
    method: Method = "mpm",
    vertices: int | None = None,
    effort: float = 1.0,
    seed: int = 0,
    device: Choice = "auto",
    reporter: Reporter | None = None,
) -> Calibration:
    """Write a material file to `out` and an overlay picture beside it, starting from `material`."""
    reporter, picture = reporter or Reporter(), out.with_suffix(".png")
    tracks = [*clips.fitting, *clips.scoring]
    start = open_stock(material, clips.kind)
    start = start.model_copy(update={"marking": start.marking.model_copy(update={"vertices": vertices or 0})})
    _refuse_to_overwrite(out, picture, material)
    drives, count = [make_drive(track, vertices) for track in tracks], len(clips.fitting)
    scored = range(count, len(tracks)) if clips.scoring else range(count)

    with pool:
        placement = place(device, None, 0, pool.count("GPU"))
        pool.use(placement.device)
        reporter.note(f"Replaying on {'the CPU' if placement.device == 'cpu' else placement.device}.")
        replayer = _Replayer(pool, tracks, drives, (method, placement.device))

        def score(candidates: Sequence[Values], chosen: Sequence[int]) -> NDArray[np.float64]:
            return replayer.errors([stock_with(start, values) for values in candidates], chosen)

        with reporter.stage("fit") as progress:
            size = {
                "generations": max(1, round(effort * _GENERATIONS[clips.kind])),
                "batch": _BATCH[clips.kind],
            }
            found = fit(unknowns(start, drives[:count]), score, count, **size, seed=seed, progress=progress)
        stock = fitted_stock(start, found)
        replays, before = replayer.points(stock, range(len(tracks))), replayer.points(start, scored)

    errors = [float(track.error(points)) for track, points in zip(tracks, replays, strict=True)]
    result = Calibration(
        stock=stock,
        unconstrained=found.unconstrained,
        kept=tuple(never_fitted(start, found)),
        fitting_error=float(np.mean(errors[:count])),
        scoring_error=float(np.mean(errors[count:])) if clips.scoring else None,
        starting_error=float(np.mean([tracks[k].error(p) for k, p in zip(scored, before, strict=True)])),
        error_without_physics=float(np.mean([tracks[k].error(without_physics(drives[k])) for k in scored])),
        picture=picture,
    )
    manifest.adopt(out.parent, [out.name, picture.name])
    with manifest.new_files(out.parent) as scratch:
        write_stock(scratch / out.name, stock.model_copy(update={"fit": _record(result, clips, method)}))
        shown = [tracks[k] for k in scored], [replays[k] for k in scored]
        draw_overlay(scratch / picture.name, *shown, held_out=bool(clips.scoring))
    return result


def _record(result: Calibration, clips: Clips, method: Method) -> dict[str, object]:
    errors = {"fitting_error_mm": result.fitting_error, "scoring_error_mm": result.scoring_error}
    return {
        "solver": method,
        "fitting_clips": len(clips.fitting),
        "scoring_clips": len(clips.scoring),
        **{name: round(1000 * error, 2) for name, error in errors.items() if error is not None},
        "unconstrained": result.unconstrained,
        "not_fitted": result.kept,
    }


def _refuse_to_overwrite(out: Path, picture: Path, material: str | None) -> None:
    """An earlier calibration may be replaced, and nothing else."""
    if out.suffix.lower() != ".toml":
        raise BadInput(f"{out}: a material file's name ends in .toml.")
    if material and Path(material).resolve() == out.resolve():
        raise BadInput(f"{out}: this is the starting material, which is never changed. Choose another name.")
    try:
        ours = out.exists() and bool(open_stock(out).fit)
    except BadInput:
        ours = False
    for path in (out, picture):
        if path.exists() and not ours:
            raise BadInput(f"{path}: this exists, and is not from a calibration. Choose another name.")
    manifest.check_files(out.parent, [out.name, picture.name])
    out.parent.mkdir(parents=True, exist_ok=True)
