"""Options that commands share."""

from typing import Annotated, Literal

import typer

from foldline.jobs.execution.placement import Choice
from foldline.sim1.devices import Method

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
