"""Options that `replay` and `calibrate` share."""

from typing import Annotated

import typer

from foldline.jobs.placement import Choice
from foldline.sim1.devices import Method

SolverOption = Annotated[Method, typer.Option(help="mesh has the same forces and contact, without the grid.")]
VerticesOption = Annotated[
    int | None,
    typer.Option(min=5, max=81, help="Along a rope, or a cloth's longer side. By default, by the markers."),
]
DeviceOption = Annotated[Choice, typer.Option(help="What simulates. auto takes the CPU, for so few worlds.")]
