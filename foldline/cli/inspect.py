"""`foldline inspect`: what a dataset or a descriptor table holds, and what is wrong with it."""

from json import dumps
from typing import Annotated, Any

import typer

from foldline.cli.terminal import say_next
from foldline.reporter import printable


def inspect(
    dataset: Annotated[
        str,
        typer.Argument(help="A LeRobot or ALOHA folder, a run, a URI, a Hub id or a descriptor table."),
    ],
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    survey: Annotated[
        bool, typer.Option("--survey", help="Fetch a remote dataset's data files too, and check them.")
    ] = False,
) -> None:
    """Show a dataset's size, tasks, columns and cameras, its command lag, and any faults in it."""
    from foldline.datasets import is_table

    facts = _table_facts(dataset) if is_table(dataset) else _dataset_facts(dataset, survey)
    typer.echo(dumps(facts, indent=2) if json else _as_text(facts))
    if not json and not is_table(dataset):
        say_next("init", "fold.toml", "--reference", dataset)


def _dataset_facts(source: str, survey: bool) -> dict[str, Any]:
    from dataclasses import asdict

    from foldline.datasets import estimate_lag, open_dataset, task_counts
    from foldline.datasets.sources import path_of
    from foldline.datasets.survey import UNSURVEYED

    remote = path_of(source) is None
    dataset = open_dataset(source, survey=survey or not remote)
    schema, warnings = dataset.schema, list(dataset.warnings)
    if f"{UNSURVEYED}." in warnings:
        lag, sentence = None, "Add --survey to fetch the data files, check them and estimate the lag."
    else:
        lag, sentence = estimate_lag(dataset)
    if remote and any(camera.codec != "image" for camera in schema.cameras.values()):
        warnings.append("Remote videos are looked for, but not fetched or checked.")
    return {
        "version": dataset.version,
        "robot_type": schema.robot_type,
        "episodes": len(dataset.lengths),
        "frames": sum(dataset.lengths),
        "fps": int(schema.fps) if schema.fps % 1 == 0 else schema.fps,
        "tasks": [{"task": task, "episodes": count} for task, count in task_counts(dataset).items()],
        "state": list(schema.state_names),
        "action": list(schema.action_names),
        "cameras": list(schema.cameras),
        "camera_formats": {key: asdict(camera) for key, camera in schema.cameras.items()},
        "extras": list(dataset.extras),
        "lag": asdict(lag) if lag else None,
        "lag_note": sentence,
        "warnings": warnings,
    }


def _table_facts(source: str) -> dict[str, Any]:
    from foldline.datasets import read_table

    table = read_table(source)
    return {
        "version": "table",
        "episodes": len(table.episodes),
        "groups": len(set(table.groups)) if table.groups else None,
        "frames": None,
        "fps": None,
        "columns": list(table.columns),
        "cameras": [],
        "warnings": list(table.warnings),
    }


def _task_line(task: str, episodes: int) -> str:
    return f"{task or '(no instruction)'}  ({episodes} episode{'s' * (episodes != 1)})"


def _as_text(facts: dict[str, Any]) -> str:
    lines = []
    for name, value in facts.items():
        if name == "camera_formats":
            lines += [
                ("camera", f"{key}  {c['width']}x{c['height']} {c['codec']}") for key, c in value.items()
            ]
        elif name == "tasks":
            lines += [("task", _task_line(**entry)) for entry in value]
        elif name == "warnings":
            lines += [("warning", warning) for warning in value]
        elif name == "lag_note":
            lines.append(("lag", value))
        elif name not in ("cameras", "lag") and value not in (None, []):
            lines.append(
                (name.replace("_", " "), ", ".join(value) if isinstance(value, list) else str(value))
            )
    return "\n".join(f"{label:<12}{printable(text)}" for label, text in lines)
