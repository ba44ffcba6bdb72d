"""What the commands do, as functions. Each raises `BadInput` where its command exits with 2, and
`FellShort` where it exits with 1. None prints anything, unless it is given a `Reporter` that does.
"""

from collections.abc import Sequence
from pathlib import Path

from foldline.alignment import Report
from foldline.alignment.steering_record import SteeringRecord
from foldline.alignment.stress.record import Sweep
from foldline.datasets import Dataset, open_dataset
from foldline.errors import BadInput, FellShort
from foldline.evaluation.comparing import flow as comparing
from foldline.evaluation.comparing.record import Evaluation, Protocol
from foldline.jobs import flow
from foldline.jobs.attempts.workers import worker_pool
from foldline.jobs.describing import Extras
from foldline.jobs.exporting import Exported, export
from foldline.jobs.flow import Outcome
from foldline.jobs.init import write_starter
from foldline.jobs.recipes import reader
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.reporting.checking import check_source as check
from foldline.jobs.reporting.flow import report_to
from foldline.jobs.steering import flow as steering
from foldline.jobs.stressing.flow import plan_sweep, run_sweep
from foldline.real2sim.materials import calibration
from foldline.real2sim.materials.calibration import Calibration
from foldline.real2sim.materials.replay import Replayed, replay_files
from foldline.real2sim.materials.tracks import open_clips
from foldline.real2sim.replay.record import TwinReplay
from foldline.reporter import Reporter
from foldline.sim1.devices import Choice
from foldline.threads import sharing_cores

__all__ = [
    "BadInput",
    "Calibration",
    "Dataset",
    "Evaluation",
    "Exported",
    "Extras",
    "FellShort",
    "Outcome",
    "Protocol",
    "Recipe",
    "Replayed",
    "Report",
    "Reporter",
    "SteeringRecord",
    "Sweep",
    "TwinReplay",
    "align",
    "calibrate",
    "check",
    "coverage",
    "evaluate",
    "export",
    "generate",
    "init",
    "open_dataset",
    "read_recipe",
    "replay",
    "replay_dataset",
    "steer",
    "stress",
]

Place = str | Path
"""A file or a folder. A URI or a Hub id, where a command takes one, is given as text."""


@sharing_cores()
def init(
    recipe: Place,
    task: str | None = None,
    *,
    rig: Place | None = None,
    reference: Place | None = None,
    units: str | None = None,
    instructions: str | Sequence[str] = (),
) -> list[str]:
    """Write a new recipe file, with the twin of a `reference`, and give a sentence for each guess and fit."""
    chosen = [instructions] if isinstance(instructions, str) else instructions
    guesses = write_starter(
        Path(recipe), task, _text(rig), _text(reference), units=units, instructions=chosen
    )
    return [*guesses.checks, *guesses.notes, *guesses.fits]


def read_recipe(recipe: Place | Recipe, *changes: str) -> Recipe:
    """A recipe, with each `KEY=VALUE` applied as `--set` applies it."""
    if isinstance(recipe, Recipe):
        return reader.changed(recipe, changes, "The recipe")
    return reader.read_recipe(Path(recipe), changes)


@sharing_cores()
def replay_dataset(
    dataset: Place,
    recipe: Place | Recipe,
    out: Place,
    *,
    episodes: Sequence[int | str] = (),
    workers: int | None = None,
    reporter: Reporter | None = None,
) -> TwinReplay:
    """Replay a dataset in the recipe's twin, and write the simulated dataset and the page in `out`."""
    from foldline.jobs.replaying import flow as replaying  # It loads the solver.

    names = [str(episode) for episode in episodes]
    return replaying.replay_dataset(
        str(dataset), read_recipe(recipe), Path(out), episodes=names, workers=workers, reporter=reporter
    )


@sharing_cores()
def steer(
    recipe: Place | Recipe,
    out: Place,
    *,
    rounds: int = steering.ROUNDS,
    rollouts: int = steering.ROLLOUTS,
    workers: int | None = None,
    ray: str | None = None,
    reporter: Reporter | None = None,
) -> SteeringRecord:
    """Move a recipe towards its reference, and write `out/recipe.toml`."""
    settings = read_recipe(recipe)
    return steering.steer(
        settings, out, rounds=rounds, rollouts=rollouts, workers=workers, address=ray, reporter=reporter
    )


@sharing_cores()
def generate(
    recipe: Place | Recipe,
    out: Place,
    *,
    episodes: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    ray: str | None = None,
    device: Choice = "auto",
    worlds: int | None = None,
    call_timeout: float | None = None,
    reporter: Reporter | None = None,
) -> Outcome:
    """Start, resume or extend the run at `out`."""
    settings = read_recipe(recipe, *reader.as_changes({"episodes": episodes, "seed": seed}))
    return flow.generate(
        settings,
        out,
        workers=workers,
        address=ray,
        device=device,
        worlds=worlds,
        call_timeout=call_timeout,
        reporter=reporter,
    )


@sharing_cores()
def coverage(
    synthetic: Place,
    reference: Place,
    out: Place,
    *,
    recipe: Place | Recipe | None = None,
    extras: Extras | None = None,
    weights: bool = False,
    reporter: Reporter | None = None,
) -> Report:
    """Compare two sets of episodes, and write the report in `out`. `extras` apply to both sides."""
    return report_to(
        Path(out),
        str(synthetic),
        str(reference),
        None if recipe is None else read_recipe(recipe),
        reporter,
        weights=weights,
        synthetic_extras=extras,
        real_extras=extras,
    )


def align(synthetic: Place, reference: Place, out: Place, *, recipe: Place | Recipe | None = None) -> Report:
    """`coverage`, with `weights.csv`."""
    return coverage(synthetic, reference, out, recipe=recipe, weights=True)


@sharing_cores()
def stress(
    source: Place,
    out: Place | None = None,
    *,
    only: Sequence[str] = (),
    workers: int | None = None,
    ray: str | None = None,
    reporter: Reporter | None = None,
) -> Sweep:
    """Move the parameters of a recipe file or a run beyond their ranges, until success collapses."""
    plan = plan_sweep(source, out, only=only, reporter=reporter)
    return run_sweep(plan, workers=workers, address=ray, reporter=reporter)


@sharing_cores()
def evaluate(
    recipe: Place | Recipe,
    out: Place,
    protocol: Protocol | None = None,
    *,
    workers: int | None = None,
    ray: str | None = None,
    reporter: Reporter | None = None,
) -> Evaluation:
    """Train policies on each kind of data, and try them in a simulated world that the seed draws."""
    return comparing.evaluate(
        read_recipe(recipe), out, protocol, workers=workers, address=ray, reporter=reporter
    )


@sharing_cores()
def calibrate(
    tracks: Place,
    out: Place,
    *,
    effort: float = 1.0,
    seed: int = 0,
    workers: int | None = None,
    reporter: Reporter | None = None,
) -> Calibration:
    """Fit a material to a folder of tracks, and write it to `out`."""
    clips = open_clips(Path(tracks), seed)
    pool = worker_pool(workers, None, reporter or Reporter())
    return calibration.calibrate(clips, Path(out), pool, effort=effort, seed=seed, reporter=reporter)


@sharing_cores()
def replay(tracks: Sequence[Place], out: Place, *, material: Place | None = None) -> list[Replayed]:
    """Simulate tracks open loop, and write each to `out`. One that stopped early says so in `stopped`."""
    return list(replay_files([Path(track) for track in tracks], Path(out), material=_text(material)))


def _text(place: Place | None) -> str | None:
    return None if place is None else str(place)
