"""A recipe as a flat table of dotted keys, which is how fitted values are told from those that a user set."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel

from foldline.jobs.recipes.reader import build_recipe
from foldline.jobs.recipes.recipe import Recipe
from foldline.sim1.cameras import CameraSettings
from foldline.sim1.sensors.settings import CameraSensorSettings

_JOINTS = "reference.joints"
_CAMERAS = {"cameras": CameraSettings, "sensors.cameras": CameraSensorSettings}


def flattened(
    model: BaseModel, prefix: str = "", defaults: Literal["none", "stated", "all"] = "none"
) -> dict[str, Any]:
    """The values as JSON has them. The joint map has a key for each column.

    `defaults` says which of the keys that are at their defaults are included: `stated` are those in the file.
    """
    found: dict[str, Any] = {}
    values = model.model_dump(mode="json", exclude_none=True)
    for name, field in type(model).model_fields.items():
        value, key = getattr(model, name), f"{prefix}.{name}".lstrip(".")
        wanted = defaults == "all" or (defaults == "stated" and name in model.model_fields_set)
        if isinstance(value, BaseModel):
            found |= flattened(value, key, defaults)
        elif key == _JOINTS:
            found |= {f"{key}.{entry['column']}": entry for entry in values[name]}
        elif isinstance(value, dict) and all(isinstance(entry, BaseModel) for entry in value.values()):
            for own, entry in value.items():
                found |= flattened(entry, f"{key}.{own}", defaults)
        elif value is not None and (wanted or value != field.get_default(call_default_factory=True)):
            found[key] = values[name]
    return found


def with_values(recipe: Recipe, values: Mapping[str, Any]) -> Recipe:
    """With these keys of `flattened` set. A value of None puts the default back."""
    fields = recipe.model_dump(mode="json", exclude_none=True)
    for key, value in values.items():
        if key.startswith(f"{_JOINTS}."):
            entries, column = fields["reference"]["joints"], key.removeprefix(f"{_JOINTS}.")
            entries[:] = [value if entry["column"] == column and value else entry for entry in entries]
            continue
        *sections, last = _parts(key)
        table = fields
        for section in sections:
            table = table.setdefault(section, {})
        table.pop(last, None)
        table |= {} if value is None else {last: value}
    return build_recipe(fields, [], "The fit")


def _parts(key: str) -> list[str]:
    """A camera's name may have dots in it, so it runs up to the longest ending that is a camera's key."""
    for section, model in _CAMERAS.items():
        if key.startswith(f"{section}."):
            words = key.removeprefix(f"{section}.").split(".")
            end = next((at for at in range(1, len(words)) if _is_key(model, words[at:])), len(words))
            return [*section.split("."), ".".join(words[:end]), *words[end:]]
    return key.split(".")


def _is_key(model: Any, words: Sequence[str]) -> bool:
    field = getattr(model, "model_fields", {}).get(words[0])
    return field is not None and (len(words) == 1 or _is_key(field.annotation, words[1:]))
