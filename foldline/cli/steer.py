"""`foldline steer`: move a recipe towards its reference."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foldline.cli.options import ChangesOption, RayOption, WorkersOption
from foldline.cli.terminal import interruptible, say, say_next

if TYPE_CHECKING:
    from foldline.alignment.steering_record import SteeringRecord


def steer(
    recipe: Annotated[Path, typer.Argument(help="A TOML file with a reference.")],
    out: Annotated[str, typer.Option(help="The folder for the steered recipe. Give it again to resume.")],
    rounds: Annotated[int, typer.Option(min=1, max=50, help="Each explores, proposes and verifies.")] = 3,
    rollouts: Annotated[int, typer.Option(min=10, max=2000, help="In a batch. A round takes two.")] = 60,
    workers: WorkersOption = None,
    ray: RayOption = None,
    changes: ChangesOption = None,
) -> None:
    """Move a recipe's ranges until its rollouts resemble the reference, and write the new recipe."""
    from foldline.cli.terminal import TerminalReporter
    from foldline.jobs.recipes.reader import read_recipe
    from foldline.jobs.steering import flow
    from foldline.jobs.steering.controls import sentences

    settings, reporter = read_recipe(recipe, changes or []), TerminalReporter()
    reporter.note(f"Steering takes up to {(1 + 2 * rounds) * rollouts} attempts.")
    with interruptible("Finished batches are kept: run the same command to go on."):
        record = flow.steer(
            settings, out, rounds=rounds, rollouts=rollouts, workers=workers, address=ray, reporter=reporter
        )
    lines = [*_rounds(record), "", "Changed:" if record.moves else "Nothing was changed."]
    lines += [f"  {sentence}" for sentence in sentences(record)]
    lines += [*_scores(record), *(f"Note: {note}" for note in record.notes)]
    say("\n".join([*lines, ""]))
    say_next("generate", Path(out, "recipe.toml"), "--out", Path("runs", recipe.stem))


def _rounds(record: "SteeringRecord") -> Iterator[str]:
    yield f"Distance to the {len(record.fitting)} fitting episodes:"
    for number, each in enumerate(record.rounds):
        expected = "" if each.predicted is None else f" (the surrogate expected {each.predicted:.2f})"
        yield (
            f"  round {number}  {_figure(each.distance, '.2f')}{expected}, with {each.accepted} of "
            f"{each.attempted} accepted{'; this one is written' if number == record.chosen else ''}"
        )
    if stopped := record.rounds[record.chosen].abstained:
        yield f"  More --rounds may move these further: {', '.join(stopped)}."


def _scores(record: "SteeringRecord") -> Iterator[str]:
    if not (record.scores and record.moves):
        return
    yield f"\nOn the {len(record.scoring)} scoring episodes, before > after (and the fitting episodes):"
    yield f"  {'':14}{'distance':24}{'coverage':20}precision"
    for name, score in record.scores.items():
        cells = []
        for field, form in (("distance", ".2f"), ("coverage", ".0%"), ("precision", ".0%")):
            before, after, real = (getattr(each, field) for each in (score.before, score.after, score.real))
            own = "" if real is None else f" ({real:{form}})"
            cells.append(f"{_figure(before, form)} > {_figure(after, form)}{own}")
        yield f"  {name:14}{cells[0]:24}{cells[1]:20}{cells[2]}"


def _figure(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)
