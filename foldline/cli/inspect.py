"""`foldline inspect`: what a dataset or a descriptor table holds, and what is wrong with it."""

from json import dumps
from typing import Annotated, Any

import typer

from foldline.cli.terminal import printable


def inspect(
    dataset: Annotated[
        str, typer.Argument(help="A LeRobot folder, a run folder, a Hub dataset id or a descriptor table.")
    ],
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show a dataset's size, columns and cameras, and any faults in it."""
    from foldline.datasets import is_table

    facts = _table_facts(dataset) if is_table(dataset) else _dataset_facts(dataset)
    typer.echo(dumps(facts, indent=2) if json else _as_text(facts))


def _dataset_facts(source: str) -> dict[str, Any]:
    from dataclasses import asdict

    from foldline.datasets import is_hub_id, open_dataset

    remote = is_hub_id(source)
    dataset = open_dataset(source, videos=not remote)
    schema = dataset.schema
    return {
        "version": dataset.version,
        "robot_type": schema.robot_type,
        "episodes": len(dataset.lengths),
        "frames": sum(dataset.lengths),
        "fps": int(schema.fps) if schema.fps % 1 == 0 else schema.fps,
        "state": list(schema.state_names),
        "action": list(schema.action_names),
        "cameras": list(schema.cameras),
        "camera_formats": {key: asdict(camera) for key, camera in schema.cameras.items()},
        "warnings": [*dataset.warnings, *(["Videos on the Hub are not checked."] if remote else [])],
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


def _as_text(facts: dict[str, Any]) -> str:
    lines = []
    for name, value in facts.items():
        if name == "camera_formats":
            lines += [
                ("camera", f"{key}  {c['width']}x{c['height']} {c['codec']}") for key, c in value.items()
            ]
        elif name == "warnings":
            lines += [("warning", warning) for warning in value]
        elif name != "cameras" and value is not None:
            lines.append(
                (name.replace("_", " "), ", ".join(value) if isinstance(value, list) else str(value))
            )
    return "\n".join(f"{label:<12}{printable(text)}" for label, text in lines)
