"""The names under which recordings keep an episode's instruction, whatever their format."""

import functools
import re
from collections.abc import Iterable

# Sentences come before labels, for a recording that has both.
_NAMES = (
    r"(natural_?)?lang(uage)?_?(instructions?|raw|annotation)",
    r"(task_?)?instructions?",
    r"(task|language)_?desc(ription)?",
    r"prompt|lang(uage)?",
    r"(single_|coarse_)?tasks?|coarse_action",
    r"task_?name",
)


def instruction_keys(keys: Iterable[str]) -> list[str]:
    """Those of `keys` whose last part names an instruction, the likeliest first."""
    return sorted((key for key in keys if _rank(key) is not None), key=lambda key: _rank(key) or 0)


@functools.lru_cache(maxsize=1024)
def _rank(key: str) -> int | None:
    last = re.split(r"[./]", key)[-1].lower()
    return next((rank for rank, name in enumerate(_NAMES) if re.fullmatch(name, last)), None)


def texts(value: object) -> list[str]:
    """The text in a value or a list of them, as it is written. Blank text is left out."""
    values = value if isinstance(value, list) else [value]
    decoded = (each.decode(errors="replace") if isinstance(each, bytes) else each for each in values)
    return [text for text in decoded if isinstance(text, str) and text.strip()]
