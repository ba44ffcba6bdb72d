"""A twin's pictures that a user has painted over, as to hide a person. What was there must not come back."""

import shutil
from pathlib import Path
from typing import Any

from foldline.errors import BadInput
from foldline.jobs.held import Account
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.runs.run import Run
from foldline.sim1.backgrounds import background_fingerprints, read_backgrounds
from foldline.sim1.render.photos import read_photo_set
from foldline.storage.manifest import checksum


def picture_checksums(folder: Path) -> dict[str, str]:
    """Of a twin's, by their paths from its `folder`."""
    return {path.relative_to(folder).as_posix(): checksum(path) for path in sorted(folder.rglob("*.jpg"))}


def painted_over(recipe: Recipe) -> list[str]:
    """Those of its twin that are not as they were fitted."""
    if not (account := Account.of(recipe)):
        return []
    now = picture_checksums(Path(recipe.reference.twin))
    return [name for name, fitted in account.pictures.items() if now.get(name, fitted) != fitted]


def keep_painted(earlier: Recipe, folder: Path) -> tuple[dict[str, Any], list[str]]:
    """Put them in place of a new fit's in `folder`. Gives the keys that say how they lie, and a check."""
    if not (names := [name for name in painted_over(earlier) if (folder / name).is_file()]):
        return {}, []
    twin, look = Path(earlier.reference.twin), earlier.look
    placing: dict[Path, dict[str, Any]] = {
        twin / "table.jpg": {"setup.table": earlier.setup.table},
        twin / "surround.jpg": {
            "look.surround_centre": look.surround_centre,
            "look.surround_radius": look.surround_radius,
        },
    }
    for name, camera in (earlier.cameras or {}).items():
        placing[Path(camera.fingers)] = {f"cameras.{name}.finger_openings": camera.finger_openings}
    values: dict[str, Any] = {}
    for name in names:
        shutil.copyfile(twin / name, folder / name)
        values |= placing.get(twin / name, {})
    return values, [
        f"The pictures that you painted over are kept: {', '.join(names)}. The others are made anew, so look "
        "at them again before you share a dataset."
    ]


def refuse_if_painted_since(run: Run) -> None:
    """Its video still shows what has been painted out of its twin."""
    recipe = run.recipe()
    if not (names := painted_over(recipe)):
        return
    then, now = run.record().inputs, read_photo_set(recipe.look)[0].fingerprints()
    now |= background_fingerprints(recipe.cameras or {}, read_backgrounds(recipe.cameras))
    if any(then.get(key, digest) != digest for key, digest in now.items()):
        raise BadInput(
            f"{run.name}: its video was made before you painted over {', '.join(names)} in "
            f"{recipe.reference.twin}, and shows what was there. Generate it again, in a new folder."
        )
