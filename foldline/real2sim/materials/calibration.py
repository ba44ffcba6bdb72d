"""Fitting a material to recorded tracks, and scoring it on others."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldline.cluster.pool import Crash, Pool
from foldline.datasets import Track
from foldline.errors import BadInput, FellShort
from foldline.parameters import Parameter
from foldline.real2sim.materials.drive import PinTrajectory, without_physics
from foldline.real2sim.materials.overlay import draw_overlay
from foldline.real2sim.materials.search import Fit, Unknown, Values, fit
from foldline.real2sim.materials.set_bends import STATIONS, misfit
from foldline.real2sim.materials.track_drive import make_drive
from foldline.real2sim.materials.tracks import Clips
from foldline.reporter import Reporter
from foldline.settings import Progress
from foldline.sim1.devices import Choice, Device, Method, for_replays, missing_device
from foldline.sim1.objects.material import Fabric
from foldline.sim1.objects.material_file import Marking, MaterialFile, open_material_file, write_material_file
from foldline.storage import manifest

_OVER_BENDING = ("twist", "stuck_bending")  # These are searched as ratios to it, which vary far less.


_GENERATIONS = {"rope": 32, "cloth": 14}
_BATCH = {"rope": 8, "cloth": 2}  # Clips a generation
_BENDING_ROUNDS, _FEWEST_FOR_BENDS = 5, 10  # Fewer clips would give their own accidents.
_WORST = 0.25  # Of the object's size: no glitch counts for more than this in the fit.


def unknowns(start: MaterialFile, drives: Sequence[PinTrajectory]) -> list[Unknown]:
    """Bending comes first. Motion shows only force over mass, so bounds go with the density."""
    material, density = start.material, start.material.density

    def factor(name: str, low: float, high: float, step: float, guess: float | None = None) -> Unknown:
        usual = getattr(start.marking if name in Marking.model_fields else material, name)
        usual /= max(material.bending, 1e-12) if name in _OVER_BENDING else 1
        parameter = Parameter(key=name, span=(guess or usual,) * 2, limits=(low, high), scaling=True)
        return Unknown(parameter=parameter, usual=usual, step=step)

    def amount(name: str, low: float, high: float, step: float, guess: float) -> Unknown:
        usual = getattr(start.marking if name in Marking.model_fields else material, name)
        parameter = Parameter(key=name, span=(guess, guess), limits=(low, high))
        return Unknown(parameter=parameter, usual=usual, step=step)

    if isinstance(material, Fabric):
        found = [
            factor("bending", 1e-6 * density, min(2e-2 * density, 0.01), 2.5),
            factor("weft", max(50 * density, 1), 2000 * density, 2.5),
            factor("warp", max(50 * density, 1), 2000 * density, 2.5),
            factor("shear", max(5 * density, 0.1), 500 * density, 2.5),
            factor("air_drag", 0.05, 10, 2),
            factor("damping", 0.02, 20, 3, guess=0.3),
            amount("length_scale", 0.85, 1.15, 0.02, 1),
        ]
    else:
        found = [
            factor("bending", 2e-5 * density, min(density, 0.2), 1.8),
            factor("stretch", 200 * density, 3000 * density, 2.5),
            factor("twist", 0.1, 4, 2.5),
            factor("stuck_bending", 0.02, 5, 2.5, guess=0.7),
            factor("slip_curvature", 0.1, 4, 2.5),
            factor("creep_rate", 0.1, 50, 4, guess=3),
            amount("rest_curvature", 0, 10, 1.5, 0.5),
            factor("air_drag", 0.1, 20, 2.5),
            factor("damping", 0.02, 10, 2.5),
            amount("length_scale", 0.95, 1.05, 0.008, 0.997),
            amount("kinks", 0, 1, 0.3, 0.6),
        ]
        if any(drive.clamped.any() for drive in drives):
            found.append(factor("clamp", 0.1, 2, 1.8, guess=0.7))
    if any(drive.surroundings.table for drive in drives):
        found.append(factor("table_friction", 0.05, 2, 1.6))
    return found


def material_file_with(start: MaterialFile, values: Mapping[str, float]) -> MaterialFile:
    """`start`, with the values of `unknowns`."""
    marks = {name: value for name, value in values.items() if name in Marking.model_fields}
    own = {name: _absolute(name, value, values) for name, value in values.items() if name not in marks}
    return MaterialFile(
        material=start.material.model_copy(update=own), marking=start.marking.model_copy(update=marks)
    )


def fitted_material_file(start: MaterialFile, fit: Fit) -> MaterialFile:
    """The material that a fit found, to three figures, with its ranges."""
    exact = material_file_with(start, fit.values)
    material, marking = (
        {name: _short(value) if name in fit.values else value for name, value in part}
        for part in (exact.material, exact.marking)
    )
    ranges = {
        name: [_short(_absolute(name, value, fit.values)) for value in bounds]
        for name, bounds in fit.ranges.items()
        if name in material
    }
    return MaterialFile.model_validate({"material": material, "marking": marking, "range": ranges})


def _absolute(name: str, value: float, values: Mapping[str, float]) -> float:
    return min(value * values["bending"], 1.0) if name in _OVER_BENDING else value


def _short(value: float) -> float:
    return float(f"{value:.3g}")


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """A fitted material. Errors are in m, as `Track.error` measures them."""

    material_file: MaterialFile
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
    material_files: Sequence[MaterialFile],
    drive: PinTrajectory,
    track: Track,
    worst: float,
    method: Method,
    device: Device,
) -> list[float]:
    """Each material's error on one track, in m. No point, and no replay that stops, is over `worst`."""
    from foldline.real2sim.materials.simulation import replay  # Only workers load Taichi.

    replays = replay(drive, material_files, method, device)
    return [worst if one.stopped else float(track.error(one.points, worst)) for one in replays]


def _points(
    material_file: MaterialFile, drive: PinTrajectory, method: Method, device: Device
) -> NDArray[np.float64]:
    """One track's points, [T, N, 3] m."""
    from foldline.real2sim.materials.simulation import replay

    return replay(drive, [material_file], method, device)[0].points


class _Replayer:
    """Spreads clips over a pool's workers."""

    def __init__(
        self,
        pool: Pool,
        tracks: Sequence[Track],
        drives: Sequence[PinTrajectory],
        how: tuple[str, str],
        reporter: Reporter,
    ) -> None:
        self._pool, self._tracks, self._drives, self._how = pool, tracks, drives, how
        self._reporter = reporter

    def errors(self, material_files: Sequence[MaterialFile], clips: Sequence[int]) -> NDArray[np.float64]:
        """[stocks, clips], with glitches capped."""
        calls = [(self._drives[c], self._tracks[c], _WORST * np.ptp(self._tracks[c].rest)) for c in clips]
        return np.transpose(self._each(_errors, material_files, calls))

    def points(
        self, material_file: MaterialFile, clips: Sequence[int], stage: str
    ) -> list[NDArray[np.float64]]:
        """[T, N, 3] for each clip."""
        with self._reporter.stage(stage) as progress:
            return self._each(_points, material_file, [(self._drives[clip],) for clip in clips], progress)

    def _each(
        self,
        function: Callable[..., Any],
        first: object,
        calls: Sequence[tuple[object, ...]],
        progress: Progress = lambda done, total: None,
    ) -> list[NDArray[np.float64]]:
        results = {}
        for key, result in self._pool.each(function, enumerate((first, *call, *self._how) for call in calls)):
            if isinstance(result, Crash):
                raise FellShort(f"A replay crashed on every try ({result.error}). Mend that, and run again.")
            results[key] = result
            progress(len(results), len(calls))
        return [results[key] for key in range(len(calls))]


def _with_set_bends(
    material_file: MaterialFile, replayer: _Replayer, tracks: Sequence[Track]
) -> MaterialFile:
    """With permanent bends that make up for the misfit of curvature, for as long as that plainly helps."""
    best, least, bends = material_file, np.inf, np.zeros((len(STATIONS), 2))
    for _ in range(_BENDING_ROUNDS if len(tracks) >= _FEWEST_FOR_BENDS else 0):
        replays = replayer.points(material_file, range(len(tracks)), "fit bends")
        error = float(np.mean([track.error(points) for track, points in zip(tracks, replays, strict=True)]))
        if error > 0.99 * least:
            break
        # A rope that hangs from its ends takes up only part of a change in its rest shape.
        best, least, bends = material_file, error, (bends + 1.5 * misfit(tracks, replays)).clip(-100, 100)
        marking = best.marking.model_copy(update={"set_bends": tuple(map(tuple, bends.round(2).tolist()))})
        material_file = best.model_copy(update={"marking": marking})
    return best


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
    start = open_material_file(material, clips.kind)
    start = start.model_copy(update={"marking": start.marking.model_copy(update={"vertices": vertices or 0})})
    _refuse_to_overwrite(out, picture, material)
    drives, count = [make_drive(track, vertices) for track in tracks], len(clips.fitting)
    scored = range(count, len(tracks)) if clips.scoring else range(count)

    with pool:
        if (chosen := for_replays(device)) == "cuda" and not pool.count("GPU"):
            raise missing_device(chosen)
        pool.use(chosen)
        reporter.note(f"Replaying on {'the CPU' if chosen == 'cpu' else chosen}.")
        replayer = _Replayer(pool, tracks, drives, (method, chosen), reporter)

        def score(candidates: Sequence[Values], chosen: Sequence[int]) -> NDArray[np.float64]:
            return replayer.errors([material_file_with(start, values) for values in candidates], chosen)

        with reporter.stage("fit") as progress:
            size = {
                "generations": max(1, round(effort * _GENERATIONS[clips.kind])),
                "batch": _BATCH[clips.kind],
            }
            found = fit(unknowns(start, drives[:count]), score, count, **size, seed=seed, progress=progress)
        material_file = fitted_material_file(start, found)
        if clips.kind == "rope":
            material_file = _with_set_bends(material_file, replayer, clips.fitting)
        replays = replayer.points(material_file, range(len(tracks)), "score the fit")
        before = replayer.points(start, scored, "score the start")

    errors = [float(track.error(points)) for track, points in zip(tracks, replays, strict=True)]
    result = Calibration(
        material_file=material_file,
        unconstrained=found.unconstrained,
        kept=tuple(name for name, _ in start.material if name != "kind" and name not in found.values),
        fitting_error=float(np.mean(errors[:count])),
        scoring_error=float(np.mean(errors[count:])) if clips.scoring else None,
        starting_error=float(np.mean([tracks[k].error(p) for k, p in zip(scored, before, strict=True)])),
        error_without_physics=float(np.mean([tracks[k].error(without_physics(drives[k])) for k in scored])),
        picture=picture,
    )
    manifest.adopt(out.parent, [out.name, picture.name])
    with manifest.new_files(out.parent) as scratch:
        write_material_file(
            scratch / out.name, material_file.model_copy(update={"fit": _record(result, clips, method)})
        )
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
        ours = out.exists() and bool(open_material_file(out).fit)
    except BadInput:
        ours = False
    for path in (out, picture):
        if path.exists() and not ours:
            raise BadInput(f"{path}: this exists, and is not from a calibration. Choose another name.")
    manifest.check_files(out.parent, [out.name, picture.name])
    out.parent.mkdir(parents=True, exist_ok=True)
