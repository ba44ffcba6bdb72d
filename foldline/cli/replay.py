"""`foldline replay`: simulate recorded tracks open loop."""

from pathlib import Path
from typing import Annotated

import typer

from foldline.cli.options import DeviceOption, SolverOption, VerticesOption
from foldline.cli.terminal import say
from foldline.errors import FellShort
from foldline.jobs.execution.placement import place

_ADVICE = {
    "unstable": "Check the held points for jumps.",
    "fell": "If the object should land, give the track a table_height.",
    "left": "Check that the points are in metres.",
    "tangled": "It starts or ends too crumpled for its mesh: try more --vertices.",
    "outgrew": "Try fewer --vertices, or --solver mesh.",
}


def replay(
    tracks: Annotated[list[Path], typer.Argument(help="Track files (.npz), or folders of them.")],
    out: Annotated[Path, typer.Option(help="The folder for the replays, which keep the tracks' names.")],
    material: Annotated[
        str | None, typer.Option(help="A material file or a preset. By default, the towel or the rope.")
    ] = None,
    solver: SolverOption = "mpm",
    vertices: VerticesOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Simulate tracks from their first two frames and held points, and print the error."""
    from foldline.jobs.materials.replaying import Replayed, replay_files

    chosen = place(device, None, 0, cuda_devices=1).device  # Taichi itself says if a named device is missing.
    results: list[Replayed] = []
    for one in replay_files(tracks, out, material=material, method=solver, vertices=vertices, device=chosen):
        if not results:
            say(f"Note: Replaying on {'the CPU' if chosen == 'cpu' else chosen}.", err=True)
        error = "nothing to score by" if one.error is None else f"{1000 * one.error:.1f} mm"
        say(f"{one.out}  {error}{f'  (stopped: {one.stopped})' if one.stopped else ''}")
        results.append(one)
    if errors := [one.error for one in results if one.error is not None]:
        mean, count = 1000 * sum(errors) / len(errors), f"{len(errors)} of {len(results)} tracks"
        say(f"Mean absolute error per coordinate: {mean:.2f} mm over {count}")
    if stopped := [one for one in results if one.stopped]:
        raise FellShort(
            f"{len(stopped)} of {len(results)} replays stopped early, and stand still from then on. "
            f"{_ADVICE[stopped[0].stopped]} The last state is in {stopped[0].out.with_suffix('.dump.npz')}."
        )
