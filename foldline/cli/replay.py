"""`foldline replay`: a dataset in its digital twin, or recorded tracks in a material."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foldline.cli.options import ChangesOption, DeviceOption, SolverOption, VerticesOption, WorkersOption
from foldline.cli.terminal import interruptible, say, say_next
from foldline.errors import BadInput, FellShort
from foldline.sim1.devices import Choice, Method, for_replays

if TYPE_CHECKING:
    from foldline.real2sim.replay.record import TwinReplay

_ADVICE = {
    "unstable": "Check the held points for jumps.",
    "fell": "If the object should land, give the track a table_height.",
    "left": "Check that the points are in metres.",
    "tangled": "It starts or ends too crumpled for its mesh: try more --vertices.",
    "outgrew": "Try fewer --vertices, or --solver mesh.",
}


def replay(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="DATASET | TRACKS...",
            help="With --recipe, a LeRobot folder or a Hub id. Without, tracks (.npz) or folders of them.",
        ),
    ],
    out: Annotated[
        Path,
        typer.Option(help="The folder for the simulated dataset and its page, or for the replayed tracks."),
    ],
    recipe: Annotated[
        Path | None, typer.Option(help="The dataset's twin, as `foldline init` wrote it.")
    ] = None,
    episodes: Annotated[
        list[str] | None,
        typer.Option(
            "--episode", metavar="N", help="Replay this episode. Give it for each one. By default, all."
        ),
    ] = None,
    changes: ChangesOption = None,
    workers: WorkersOption = None,
    material: Annotated[
        str | None,
        typer.Option(help="For tracks, a material file or a preset. By default, the towel or the rope."),
    ] = None,
    solver: SolverOption = "mpm",
    vertices: VerticesOption = None,
    device: DeviceOption = "auto",
) -> None:
    """Replay a dataset in its digital twin, beside the real video. Or replay tracks, and print the error."""
    if not recipe:
        if episodes or changes or workers or Path(sources[0], "meta", "info.json").is_file():
            raise BadInput(
                "A dataset is replayed in its twin. Give --recipe, a file that `foldline init` wrote."
            )
        _replay_tracks([Path(source) for source in sources], out, material, solver, vertices, device)
        return
    if material or vertices or solver != "mpm" or device not in ("auto", "cpu"):
        raise BadInput(
            "--material, --solver, --vertices and --device are for tracks. A dataset is replayed on the "
            "CPU, as its recipe says: change that with --set, such as --set cloth.material=denim."
        )
    if len(sources) > 1:
        raise BadInput(f"--recipe replays one dataset, and {len(sources)} were given. Replay them apart.")

    from foldline.cli.terminal import TerminalReporter
    from foldline.jobs.recipes.reader import read_recipe

    settings = read_recipe(recipe, changes or [])

    from foldline.jobs.replaying.flow import replay_dataset
    from foldline.real2sim.replay.record import DATASET, PAGE

    with interruptible(f"{out} is as it was."):
        result = replay_dataset(
            sources[0], settings, out, episodes=episodes or (), workers=workers, reporter=TerminalReporter()
        )
    say(f"{_summary(result)}\nPage     {out / PAGE}\nDataset  {out / DATASET}  (simulated)")
    say_next("generate", recipe, "--out", Path("runs", recipe.stem))


def _summary(result: "TwinReplay") -> str:
    from foldline.alignment.wording import counted

    lines = []
    for part, summary in result.summary.items():
        title = f"{'Held out' if part == 'held_out' else 'Fitted'}: {counted(summary.episodes, 'episode')}."
        if summary.judged:
            title += f" {summary.successes} of {summary.judged} end in the shape that {result.task} asks for."
        else:
            title += " There is no cloth or rope to judge."
        width = max(map(len, ["Median overlap", *summary.cameras]))
        lines += [title, *[f"  {'Median overlap':<{width}}     arm  object  at end"] * bool(summary.cameras)]
        for name, scores in summary.cameras.items():
            figures = "".join(f"{'-' if value is None else f'{value:.2f}':>8}" for _, value in scores)
            lines.append(f"  {name:<{width}}{figures}{'  (not fitted)' * (name in result.unfitted)}")
        lines.append("")
    return "\n".join(
        [*lines, "Overlaps are with masks that are estimated from the real video: look at the page."]
    )


def _replay_tracks(
    tracks: list[Path], out: Path, material: str | None, solver: Method, vertices: int | None, device: Choice
) -> None:
    from foldline.real2sim.materials.replay import Replayed, replay_files

    chosen = for_replays(device)  # Taichi itself says if a named device is missing.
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
    say_next("calibrate", tracks[0] if tracks[0].is_dir() else tracks[0].parent, "--out", "material.toml")
