"""`foldline discriminator`."""

from json import dumps
from pathlib import Path
from typing import Annotated

import typer

from foldline.cli import options
from foldline.cli.options import TrainingDeviceOption
from foldline.cli.terminal import say, say_next
from foldline.errors import BadInput
from foldline.storage import manifest

app = typer.Typer(
    name="discriminator", help="Tell from video alone whether an attempt succeeded.", no_args_is_help=True
)

_COLUMNS = ("score", "passes", "familiar")


@app.command()
def train(
    runs: options.RunsArgument,
    out: options.ModelOption,
    camera: options.CamerasOption = None,
    steps: options.StepsOption = 1000,
    seed: options.SeedOption = 0,
    threads: options.ThreadsOption = None,
    device: TrainingDeviceOption = "cpu",
) -> None:
    """Train on runs' accepted and rejected attempts, and print the held-out AUC."""
    from foldline.cli.terminal import TerminalReporter
    from foldline.craft.compute import torch_device
    from foldline.craft.discriminator.model import KIND
    from foldline.craft.learning.folder import check_replaceable
    from foldline.jobs.networks.clips import open_clip_renderer
    from foldline.jobs.networks.discriminator import train_discriminator

    check_replaceable(out, KIND)
    clip_renderer, count = open_clip_renderer(runs, camera or ()), options.thread_count(threads)
    model = train_discriminator(
        clip_renderer,
        steps=steps,
        seed=seed,
        threads=count,
        device=torch_device(device),
        reporter=TerminalReporter(),
    )
    model.save(out)
    card = model.card
    if found := card.held_out:
        whole = found.auc
        say(f"Trained on {card.trained_on} simulated attempts.")
        say(f"Held out: {whole.accepted} accepted and {whole.rejected} rejected. Intervals are 95%.\n")
        say(f"{'AUC':<26}{whole}")
        for reason, auc in found.by_reason.items():
            say(f"  {f'{auc.rejected} {reason}':<23} {auc}")
        say(f"{'AUC of length alone':<26}{card.length_auc}\n")
        does = f"keeps {found.kept:.0%} of the accepted, and catches {found.caught:.0%} of the rejected"
        say(f"A threshold of {card.threshold:.3f} {does}.")
        if whole.low <= 0.5:
            say("Note: This is not shown to be better than chance. Give it more attempts.", err=True)
    say(f"\nModel  {out}")
    say_next("discriminator", "score", out, "DATASET")


@app.command()
def score(
    model: options.ModelArgument,
    dataset: Annotated[str, typer.Argument(help="A run, a LeRobot folder or a Hub dataset id.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the scores to this CSV.")
    ] = None,
    camera: options.RenamesOption = None,
    json: options.JsonOption = False,
) -> None:
    """Score each episode's video, from 0 (looks rejected) to 1 (looks accepted)."""
    from foldline.cli.terminal import TerminalReporter
    from foldline.craft.discriminator import Discriminator
    from foldline.datasets import write_csv
    from foldline.jobs.networks.discriminator import score_dataset

    if out and (out.is_dir() or out.suffix.lower() != ".csv"):
        raise BadInput(f"{out}: the scores are written as CSV. Give a file name that ends in .csv.")
    if out:
        manifest.refuse(out.parent, manifest.changed(out.parent, [out.name]))
    loaded, reporter = Discriminator.load(model), TerminalReporter()
    verdicts, threshold = score_dataset(loaded, dataset, camera or (), reporter), loaded.card.threshold
    rows = [
        {"episode": name} | {key: getattr(one, key) for key in _COLUMNS} for name, one in verdicts.items()
    ]
    if out:
        with manifest.new_files(out.parent) as scratch:
            write_csv(scratch / out.name, ["episode", *_COLUMNS], (list(row.values()) for row in rows))
    if unfamiliar := sum(not one.familiar for one in verdicts.values()):
        reporter.note(options.unfamiliar_note(unfamiliar, len(verdicts), "scores"))
    if json:
        typer.echo(dumps({"format_version": 1, "threshold": threshold, "episodes": rows}, indent=2))
        return
    for name, one in verdicts.items():
        words = ("passes" if one.passes else "fails") + ("" if one.familiar else "  (unfamiliar)")
        say(f"{name:>7}  {one.score:.3f}  {words}")
    say(f"{sum(one.passes for one in verdicts.values())} of {len(verdicts)} episodes reach {threshold:.3f}.")
