"""`foldline evaluate`: whether a recipe's data makes a better policy, in a simulated target world."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from foldline.cli.options import ChangesOption, RayOption, WorkersOption
from foldline.cli.terminal import interruptible, say, say_next


def evaluate(
    recipe: Annotated[Path, typer.Argument(help="A TOML file. Its layouts should be wider than a lab's.")],
    out: Annotated[
        str, typer.Option(metavar="DIR", help="The folder for the work. Give it again to resume.")
    ],
    policy: Annotated[
        Literal["keypoints", "pictures", "act"],
        typer.Option(help="What a small policy sees beside the joints, or LeRobot's ACT, which needs a GPU."),
    ] = "keypoints",
    python: Annotated[Path | None, typer.Option(help="For ACT: the Python that has LeRobot.")] = None,
    act: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="For ACT: a flag of lerobot-train. Repeatable."),
    ] = None,
    occluded: Annotated[
        bool, typer.Option("--occluded", help="Lose most keypoints and delay the rest, to test memory.")
    ] = False,
    only: Annotated[
        list[str] | None, typer.Option(metavar="CONDITION", help="Run this one, such as demos. Repeatable.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Draws the target world. By default, the recipe's.")
    ] = None,
    episodes: Annotated[
        int | None, typer.Option(min=1, help="In each dataset. By default, the recipe's.")
    ] = None,
    demonstrations: Annotated[
        int | None, typer.Option(min=5, max=100, help="From the target world: 10.")
    ] = None,
    seeds: Annotated[int | None, typer.Option(min=1, max=50, help="Policies for each condition: 3.")] = None,
    rollouts: Annotated[
        int | None,
        typer.Option(
            min=1, max=1000, help="For each policy inside the demonstrations' range, and outside: 30."
        ),
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Of each policy's training: 1500.")] = None,
    restyled: Annotated[
        int | None, typer.Option(min=0, help="Of a twin's episodes, with pictures: 30.")
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Make all of these tiny, to see that it works.")
    ] = False,
    workers: WorkersOption = None,
    ray: RayOption = None,
    changes: ChangesOption = None,
) -> None:
    """Train policies on each kind of data, and try them in a simulated target world: sim-to-sim."""
    from foldline.cli.terminal import TerminalReporter
    from foldline.evaluation.comparing import flow
    from foldline.evaluation.comparing.conditions import DEFAULTS
    from foldline.evaluation.comparing.record import QUICK_EPISODES, Protocol
    from foldline.evaluation.comparing.table import lines
    from foldline.jobs.recipes.reader import as_changes, read_recipe

    keys = {"seed": seed, "episodes": episodes or (QUICK_EPISODES if quick else None)}
    settings = read_recipe(recipe, [*(changes or ()), *as_changes(keys)])
    sizes = {
        "demonstrations": demonstrations,
        "seeds": seeds,
        "rollouts": rollouts,
        "steps": steps,
        "restyled": restyled,
    }
    protocol = (Protocol.quick() if quick else Protocol()).model_copy(
        update={k: v for k, v in sizes.items() if v is not None}
        | {
            "policy": policy,
            "occluded": occluded,
            "only": tuple(only or ()),
            "act": tuple(f"--{flag.lstrip('-')}" for flag in act or ()),
        }
    )
    with interruptible("Finished work is kept: run the same command to go on."):
        found = flow.evaluate(
            settings, out, protocol, workers=workers, address=ray, python=python, reporter=TerminalReporter()
        )
    say("\n".join(lines(found)))
    say(f"\nFigures  {Path(out, 'evaluation.json')}\nPlot     {Path(out, 'evaluation.png')}")
    if DEFAULTS in found.rates:
        say_next("view", Path(out, "runs", DEFAULTS))
    else:
        say_next("generate", recipe, "--out", Path("runs", recipe.stem))
