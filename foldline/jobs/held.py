"""Telling the values that a user set in a recipe from those that `init` fitted, which it may fit again."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from foldline.datasets.identity import fingerprint, recording_checksum
from foldline.jobs.recipes.keys import flattened, with_values
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.recipes.writer import with_paths_from
from foldline.real2sim.reference import Reference
from foldline.real2sim.twin.record import Twin
from foldline.settings import Settings
from foldline.sim1.rigs import Rig, Setup
from foldline.storage import atomic
from foldline.storage.files import read_record

_FITTED_WITHOUT_VIDEO = ("reference.joints.", "scene.", "sensors.", "motion.source")
_STARTS = ("reference.", "setup.", "scene.", "task", "rig")
_NEVER_HELD = {"format_version", "reference.fitted", "reference.twin", "reference.held"}
_BASES = ("setup.base", "setup.left_base", "setup.right_base")
_SHAPE_THE_FIT = (
    *("task", "rig", "reference.", "setup.", "cameras."),
    *("scene.width", "scene.length", "cloth.", "rope.", "sensors.cameras.", "fps"),
)
_ACCOUNT = "account.json"
_POSE, _PLACE = ("eye", "target", "up"), ("x", "y", "yaw_deg")


class Account(Settings):
    """What `init` said of a twin, and of which recordings. It is stored in the twin's folder."""

    format_version: Literal[1] = 1
    recordings: str
    checks: tuple[str, ...]
    remarks: dict[str, str]
    pictures: dict[str, str] = Field(default_factory=dict)
    """By name, the checksum of each as it was fitted."""

    @classmethod
    def of(cls, recipe: Recipe) -> "Account | None":
        """That of its twin, if there is one."""
        path = Path(recipe.reference.twin, _ACCOUNT)
        found = recipe.reference.twin and path.is_file()
        return read_record(cls, path, "twin", 1, "Delete it.") if found else None

    def save(self, folder: Path) -> None:
        """As `of` reads it."""
        atomic.write_text(folder / _ACCOUNT, self.model_dump_json() + "\n")


def checksum_of(reference: Reference) -> str:
    """Of all that a fit reads."""
    return fingerprint(reference.fitting.episodes) + recording_checksum(reference.fitting.episodes)


def standing_account(recipe: Recipe, reference: Reference) -> Account | None:
    """That of the recipe's twin, unless a key is deleted or something that the fit rests on has changed.

    A fit that starts from its own result ends a little elsewhere, so it is not repeated without a reason.
    """
    if not (account := Account.of(recipe)):
        return None
    twin = Twin.load(Path(recipe.reference.twin))
    now, stated = _comparable(recipe), flattened(recipe, defaults="stated")
    then = twin.written | twin.held
    edited = {key for key in then.keys() | now.keys() if now.get(key) != then.get(key)}
    edited -= {*_NEVER_HELD, "reference.path"}
    if any(key.startswith(_SHAPE_THE_FIT) or key not in stated for key in edited):
        return None
    return account if account.recordings == checksum_of(reference) else None


def _comparable(recipe: Recipe) -> dict[str, Any]:
    """Paths are from the twin's folder, so that it and the recipe can be moved together."""
    return flattened(with_paths_from(recipe, Path(recipe.reference.twin)), defaults="all")


def record_written(folder: Path, recipe: Recipe, held: Collection[str]) -> None:
    """Keep in the twin's `folder` the values of its new `recipe`: those fitted, and those `held`."""
    values = {key: value for key, value in _comparable(recipe).items() if key not in _NEVER_HELD}
    parts = {
        "written": {key: value for key, value in values.items() if key not in held},
        "held": {key: value for key, value in values.items() if key in held},
    }
    Twin.load(folder).model_copy(update=parts).save(folder)


def set_by_the_user(recipe: Recipe) -> tuple[Recipe, dict[str, Any]]:
    """The recipe without the fitted values that are no start for a new fit, and the values to hold fixed.

    A key that was deleted is fitted again, and one that was set to its default is held. Where no camera was
    fitted, the joints, scene, sensors and bases' heights are fitted again even if they were changed, unless
    `reference.held` lists them.
    """
    twin = Twin.load(Path(recipe.reference.twin)) if recipe.reference.twin else Twin()
    values, seen = flattened(recipe, defaults="all"), bool(twin.episodes and twin.written)
    now = _comparable(recipe) if twin.written else values
    own = {
        key
        for key in flattened(recipe, defaults="stated" if twin.written else "none")
        if key not in _NEVER_HELD and now[key] != twin.written.get(key)
    }
    if not recipe.instructions:  # They are then the reference's.
        own.discard("instructions")
    listed = flattened(recipe, defaults="stated").keys() & (recipe.reference.held or ())
    own = _with_the_rest((own if seen else own - _fitted_without_video(recipe)) | listed, values, seen)
    guessed = tuple(f"cameras.{name}." for name in twin.unfitted)
    stale = {
        key: None
        for key in flattened(recipe).keys() - own
        if seen
        and not key.startswith(_STARTS + guessed)
        and not key.endswith((".mount", ".height", ".width"))
    }
    held = {key: value for key, value in values.items() if key in own}
    return with_values(recipe, stale | {"reference.twin": None}), held


def _fitted_without_video(recipe: Recipe) -> set[str]:
    usual = flattened(Rig(recipe.rig, Setup(arms=recipe.setup.arms)).setup, "setup", "all")
    return {f"{base}.z" for base in _BASES} | {
        key
        for key, value in flattened(recipe, defaults="all").items()
        if key.startswith(_FITTED_WITHOUT_VIDEO) or usual.get(key) == value
    }


def _with_the_rest(own: set[str], values: Mapping[str, Any], heights: bool) -> set[str]:
    """One coordinate of a base's place, or one point of a camera's pose, means nothing without the others."""
    rest: set[str] = set()
    for section, _, last in (key.rpartition(".") for key in own):
        if section in _BASES and last in _PLACE:
            rest |= {f"{section}.{key}" for key in (*_PLACE, *["z"] * heights)}
        elif section.startswith("cameras.") and last in _POSE:
            rest |= {f"{section}.{key}" for key in _POSE}
    return own | (rest & values.keys())
