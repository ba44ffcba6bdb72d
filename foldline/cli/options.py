"""Options that commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from foldline.sim1.devices import Choice, Method

SolverOption = Annotated[Method, typer.Option(help="mesh has the same forces and contact, without the grid.")]
VerticesOption = Annotated[
    int | None,
    typer.Option(min=5, max=81, help="Along a rope, or a cloth's longer side. By default, by the markers."),
]
WorkersOption = Annotated[int | None, typer.Option(min=1, help="Processes to use. By default, one a core.")]
RayOption = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Use this running Ray cluster.")]
ChangesOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change one of the recipe's keys.")
]
DeviceOption = Annotated[Choice, typer.Option(help="What simulates. auto is the CPU.")]
TrainingDeviceOption = Annotated[Literal["cpu", "cuda"], typer.Option(help="What trains.")]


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
    from foldline.cluster.session import local_cores

    return asked or min(local_cores(), 4)


def unfamiliar_note(count: int, total: int, what: str) -> str:
    """Warn of clips outside a model's experience."""
    return (
        f"{count} of {total} episodes look unlike any that the model learned from, so do not rely on their "
        f"{what}. Train on a run with the same rig and cameras."
    )
