"""Keeping a steered recipe's record with the run that is made from it, for the report to show."""

import shutil
from pathlib import Path

from foldline import manifest
from foldline.alignment.steering.record import AFTER, BEFORE, RECORD, SteeringRecord
from foldline.errors import BadInput
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.reference import Split


def keep_steering(recipe: Recipe, split: Split | None, folder: Path) -> None:
    """Copy the record that `alignment.steering` names to `folder`, unless one is there."""
    if not recipe.alignment.steering or (folder / RECORD).exists():
        return
    source = Path(recipe.alignment.steering)
    if not (source / RECORD).is_file():
        raise BadInput(
            f"{source}: alignment.steering names this, and it has no {RECORD}. "
            "Name the folder that `foldline steer` wrote, or leave the key out."
        )
    record = SteeringRecord.load(source)
    if split and split.fingerprint == record.reference and set(split.scoring) & set(record.fitting):
        raise BadInput(
            f"{source}: this recipe was steered towards episodes that would now score it. "
            "Put reference.split_seed and reference.score_share back, or steer again."
        )
    with manifest.new_files(folder) as scratch:
        for name in (RECORD, BEFORE, AFTER):
            shutil.copyfile(source / name, scratch / name)
