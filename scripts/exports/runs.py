"""Runs whose episodes are barcodes. Nothing is simulated, but they are stored as `generate` stores them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from foldline.datasets import Episode, Schema, VideoArray, writable, write_csv
from foldline.jobs.exporting.run_dataset import complete_card, write_run_dataset
from foldline.jobs.job import Job
from foldline.jobs.recipes.reader import build_recipe
from foldline.jobs.runs.run import Run, RunRecord
from foldline.real2sim.reference import Reference
from scripts.exports import barcodes

CAMERA = "observation.images.top"
JOINTS = ["left_elbow", "left_gripper", "right_elbow", "right_gripper"]


def recorder_features(dtype: str = "video", height: int = 64, width: int = 64) -> dict[str, dict[str, Any]]:
    """What a user gives LeRobot's recorder."""
    vector = {"dtype": "float32", "shape": [len(JOINTS)], "names": JOINTS}
    camera = {"dtype": dtype, "shape": [height, width, 3], "names": ["height", "width", "channels"]}
    return {"action": vector, "observation.state": vector, CAMERA: camera}


def barcode_episodes(schema: Schema, lengths: Sequence[int], first: int = 0) -> Iterator[Episode]:
    """Rows are numbered from `first`, in their pictures and in column 0 of their states and actions."""
    for number, length in enumerate(lengths):
        codes, first = np.arange(first, first + length), first + length
        state, action = (
            np.c_[codes, np.random.default_rng([first, n]).normal(size=(length, len(names) - 1))]
            for n, names in enumerate((schema.state_names, schema.action_names))
        )
        yield Episode(
            name=str(number),
            task=("Fold the towel in half.", "Fold the towel away from you.")[number % 2],
            time=np.arange(length) / schema.fps,
            state=state.astype(np.float32),
            action=action.astype(np.float32),
            videos={
                key: VideoArray(np.stack([barcodes.draw(code, size.height, size.width) for code in codes]))
                for key, size in schema.cameras.items()
            },
            provenance={"simulated": True, "attempt": number} if codes[0] < barcodes.REAL else {},
        )


def barcode_run(
    folder: Path,
    lengths: Sequence[int],
    reference: Path | None = None,
    *,
    weights: Sequence[float] | None = None,
    schema: Schema | None = None,
    changes: Sequence[str] = (),
) -> Run:
    """A finished run, in `schema` or else the reference's."""
    fields = {
        "task": "fold_towel",
        "instructions": ["Fold the towel in half."],
        "reference": {"path": str(reference or "")},
    }
    recipe, run = build_recipe(fields, changes, "the check"), Run(folder)
    opened = Reference.open(str(reference), recipe.reference) if reference else None
    schema, _ = writable(schema or opened.dataset.schema, opened.dataset if opened else None)
    write_run_dataset(
        run.dataset, Job(recipe=recipe, schema=schema), barcode_episodes(schema, lengths), opened
    )
    stored = recipe.model_dump(mode="json", exclude_none=True)
    run.record_file.write_text(RunRecord(split=opened and opened.split, recipe=stored).model_dump_json())
    if weights is not None:
        write_csv(run.report / "weights.csv", ["episode", "weight"], list(enumerate(weights)))
    complete_card(run.dataset, run.report, recipe)
    return run
