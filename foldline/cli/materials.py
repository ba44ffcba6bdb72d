"""`foldline calibrate`, on recorded tracks."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foldline.cli.options import DeviceOption, RayOption, SolverOption, VerticesOption, WorkersOption
from foldline.cli.terminal import say, say_next

if TYPE_CHECKING:
    from foldline.real2sim.materials.calibration import Calibration
    from foldline.real2sim.materials.tracks import Clips


def calibrate(
    tracks_dir: Annotated[Path, typer.Argument(help="A folder of tracks (.npz). Those in eval/ only score.")],
    out: Annotated[Path, typer.Option(help="The material file to write (.toml). A picture goes beside it.")],
    material: Annotated[
        str | None, typer.Option(help="A file or a preset to start from. It supplies what is not fitted.")
    ] = None,
    solver: SolverOption = "mpm",
    vertices: VerticesOption = None,
    effort: Annotated[float, typer.Option(min=0.01, max=100, help="Times the usual length of search.")] = 1.0,
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="For the search and the split.")] = 0,
    workers: WorkersOption = None,
    ray: RayOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Fit a rope's or a cloth's material to tracks, and score it on some that it was not fitted to."""
    from foldline.cli.terminal import TerminalReporter
    from foldline.jobs.attempts.workers import worker_pool
    from foldline.real2sim.materials import calibration
    from foldline.real2sim.materials.tracks import open_clips

    clips, reporter = open_clips(tracks_dir, seed), TerminalReporter()
    for note in clips.notes:
        reporter.note(note)
    result = calibration.calibrate(
        clips,
        out,
        worker_pool(workers, ray, reporter),
        material=material,
        method=solver,
        vertices=vertices,
        effort=effort,
        seed=seed,
        device=device,
        reporter=reporter,
    )
    say(f"{_summary(result, clips)}\n\nMaterial  {out}\nOverlay   {result.picture}")
    say_next("replay", tracks_dir, "--material", out, "--out", "replayed")


def _summary(result: "Calibration", clips: "Clips") -> str:
    material_file, lines = result.material_file, ["Mean absolute error per coordinate, open loop:"]
    for error, what in (
        (result.scoring_error, f"on the clips that were set aside ({len(clips.scoring)})"),
        (result.starting_error, "with the starting material"),
        (result.error_without_physics, "with no physics"),
        (result.fitting_error, f"on the clips that were fitted ({len(clips.fitting)})"),
    ):
        lines += [] if error is None else [f"{1000 * error:8.2f} mm  {what}"]
    lines.append(
        f"\nIn SI units, for a density of {material_file.material.density:g}. "
        "Stiffnesses and drag scale with it."
    )
    for name, (low, high) in material_file.range.items():
        lines.append(f"  {name:<16}{getattr(material_file.material, name):<10g}{low:g} to {high:g}")
    lines.append(
        f"The recordings do not constrain: {', '.join(result.unconstrained) or 'none of those fitted'}."
    )
    lines.append(f"They cannot show, so these are the starting material's: {', '.join(result.kept)}.")
    return "\n".join(lines)
