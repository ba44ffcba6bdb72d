"""What the commands that train a model on runs, or use one, share."""

from pathlib import Path
from typing import Annotated

import typer

RunsArgument = Annotated[list[Path], typer.Argument(metavar="RUN...", help="Folders that `generate` wrote.")]
KeypointRunArgument = Annotated[Path, typer.Argument(help="A run that was generated with export.keypoints.")]
ModelArgument = Annotated[Path, typer.Argument(help="The folder that `train` wrote.")]
ModelOption = Annotated[Path, typer.Option(metavar="MODEL", help="The folder for the model.")]
CamerasOption = Annotated[
    list[str] | None, typer.Option("--camera", metavar="NAME", help="Use this camera. By default, all.")
]
RenamesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--camera", metavar="OURS=THEIRS", help="Read one of the model's cameras from one of another name."
    ),
]
StepsOption = Annotated[int, typer.Option(min=1, help="Training steps. Time grows with them.")]
SeedOption = Annotated[
    int, typer.Option(min=0, max=2**62, help="Decides the held-out attempts and the training.")
]
TrainingSeedOption = Annotated[int, typer.Option(min=0, max=2**62, help="Decides the training.")]
ThreadsOption = Annotated[
    int | None, typer.Option(min=1, help="CPU threads. By default one a core, up to 4.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def thread_count(asked: int | None) -> int:
    """The networks are too small to use many."""
    from foldline.jobs.execution.cluster import local_cores

    return asked or min(local_cores(), 4)


def unfamiliar_note(count: int, total: int, what: str) -> str:
    """Warn of clips outside a model's experience."""
    return (
        f"{count} of {total} episodes look unlike any that the model learned from, so do not rely on their "
        f"{what}. Train on a run with the same rig and cameras."
    )
