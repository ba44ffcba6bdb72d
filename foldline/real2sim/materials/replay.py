"""Replaying track files, in this process."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from foldline.datasets import read_track, write_track
from foldline.datasets.arrays import ArrayFile, write_arrays
from foldline.errors import BadInput
from foldline.real2sim.materials.track_drive import make_drive
from foldline.real2sim.materials.tracks import track_files
from foldline.sim1.devices import Device, Method
from foldline.sim1.objects.material_file import open_material_file
from foldline.storage import manifest

_MARK = "simulated"


@dataclass(frozen=True, kw_only=True)
class Replayed:
    """One track's result."""

    source: Path
    out: Path
    error: float | None
    """m, as `Track.error` measures it. None if the track has nothing to score by."""
    stopped: str
    """Why its world stopped, or empty. Its state then is beside `out`, as NAME.dump.npz."""


def replay_files(
    sources: Sequence[Path],
    folder: Path,
    *,
    material: str | None = None,
    method: Method = "mpm",
    vertices: int | None = None,
    device: Device = "cpu",
) -> Iterator[Replayed]:
    """Write `folder/<same name>` for each track. All are checked before any is run."""
    paths = list(dict.fromkeys(p for s in sources for p in (s.is_dir() and track_files(s)) or [s]))
    tracks = [read_track(path) for path in paths]
    material_files = [open_material_file(material, t.kind) for t in tracks]
    _refuse_to_overwrite(paths, folder)
    manifest.check_files(folder, names := [name for path in paths for name in (path.name, _dump_name(path))])
    drives = [
        make_drive(t, vertices or s.marking.vertices) for t, s in zip(tracks, material_files, strict=True)
    ]

    from foldline.real2sim.materials.simulation import replay

    for path, track, material_file, drive in zip(paths, tracks, material_files, drives, strict=True):
        (result,), out = replay(drive, [material_file], method, device), folder / path.name
        manifest.adopt(folder, names)
        with manifest.new_files(folder, remove=[_dump_name(path)]) as scratch:
            write_track(scratch / path.name, replace(track, points=result.points), simulated=True)
            if result.stopped:
                write_arrays(scratch / _dump_name(path), result.dump)
        error = float(track.error(result.points)) if track.measured else None
        yield Replayed(source=path, out=out, error=error, stopped=result.stopped)


def _dump_name(track: Path) -> str:
    return track.with_suffix(".dump.npz").name


def _refuse_to_overwrite(paths: Sequence[Path], folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder}: this is a file. Give a folder for the replays.")
    inputs, names = {path.resolve() for path in paths}, dict[str, Path]()
    for path in paths:
        out = folder / path.name
        if names.setdefault(path.name, path) != path:
            raise BadInput(
                f"{path} and {names[path.name]} would both be written to {out}. Replay them apart."
            )
        if out.resolve() in inputs or (out.exists() and _MARK not in ArrayFile(out)):
            raise BadInput(
                f"{out}: this is a recording or an input, and is never replaced. Choose another folder."
            )
