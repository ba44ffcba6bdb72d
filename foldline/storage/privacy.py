"""A card gets published, so this machine's paths and a URI's credentials are kept out of it."""

import re
from typing import Any

_ROOT = r"(?:[A-Za-z][\w+.-]*://|~?/|\.\.?[\\/]|[A-Za-z]:[\\/]|\\\\)"
_WHOLE = re.compile(rf"{_ROOT}.*", re.DOTALL)
_WITHIN = re.compile(rf"""(?<=")({_ROOT}[^"]*)|(?<=')({_ROOT}[^']*)|(?<![\w}})\].])({_ROOT}[^\s"']+)""")
_ASSIGNED = re.compile(rf"(\s*[\w.]+\s*=\s*)({_ROOT}.*)", re.DOTALL)


def without_places(value: Any) -> Any:
    """Text, or a structure of it, with each path or URI cut down to its last name."""
    if isinstance(value, dict):
        return {key: without_places(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [without_places(entry) for entry in value]
    if not isinstance(value, str):
        return value
    if _WHOLE.fullmatch(value):
        return _last_name(value)
    if assigned := _ASSIGNED.fullmatch(value):  # As in `--set`, where a path needs no quotes.
        return assigned[1] + _last_name(assigned[2])
    return _WITHIN.sub(lambda match: _last_name(match[0]), value)


def _last_name(place: str) -> str:
    if "://" in place:  # What precedes the first slash is a host or a bucket, perhaps with a password.
        place = re.split("[?#]", place)[0].partition("://")[2].rpartition("@")[2].partition("/")[2]
    return re.split(r"[\\/]", place.rstrip("\\/"))[-1] or "(remote)"
