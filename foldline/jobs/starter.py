"""A first recipe, with everything that a reference can tell filled in."""

import os
from pathlib import Path

from foldline import atomic
from foldline.errors import BadInput
from foldline.jobs.job import has_video, resolve
from foldline.jobs.recipe_reading import build_recipe, changed, locate
from foldline.jobs.recipe_writing import recipe_text
from foldline.jobs.reference import Reference
from foldline.sim1.rigs import Rig, rig_names


def write_starter(path: Path, task: str, rig: str | None, source: str | None) -> list[str]:
    """Write a new recipe file, and give a sentence for each guess in it."""
    if path.exists():
        raise BadInput(f"{path}: this already exists. Choose another name, or delete it first.")
    fields = {"task": task, "reference": {"path": locate(source or "", Path.cwd())}} | (
        {"rig": rig} if rig else {}
    )
    recipe, reference, notes = build_recipe(fields, [], "init"), None, []
    if recipe.reference.path:
        reference = Reference.open(recipe.reference.path, recipe.reference)
        columns = len(reference.dataset.schema.state_names)
        fitting = [name for name in rig_names() if len(Rig(name).joints) == columns]
        if not rig and fitting:
            recipe = changed(recipe, [f"rig={fitting[0]}"], "init")
            notes.append(
                f"The rig is taken as {recipe.rig}, which has {columns} joints as the reference does."
            )
        if not has_video(reference):
            recipe = changed(recipe, ["craft.backend=none"], "init")
            notes.append("The reference has no video, so nothing is restyled.")
    job, guesses = resolve(recipe, reference)
    notes += guesses

    portable = job.recipe.reference.model_copy(update={"path": _near(recipe.reference.path, path.parent)})
    header = [
        f"Run this with: foldline generate {path.name} --out RUN",
        "Lengths are in metres. Each attempt draws from every [low, high]; one number fixes a value.",
        *(f"CHECK: {note}" for note in notes),
    ]
    # A material's ranges are left out, or they would override whichever material is named later.
    kept = {"reference": portable, "cloth": recipe.cloth, "rope": recipe.rope}
    atomic.write_text(path, recipe_text(job.recipe.model_copy(update=kept), header))
    return notes


def _near(source: str, folder: Path) -> str:
    """A path from the recipe's folder if the data is in or beside it, so that the two can move together."""
    if Path(source).is_absolute() and Path(source).is_relative_to(folder.resolve().parent):
        return Path(os.path.relpath(source, folder.resolve())).as_posix()
    return source
