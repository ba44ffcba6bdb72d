"""Which of a dataset's episodes are of the task, and what synthetic episodes are told to do."""

import functools
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from foldline.datasets import Episode
from foldline.errors import BadInput
from foldline.sim1.tasks import Task, load_task, task_names

_MOST_LISTED, _MOST_KEPT = 20, 200
_GOLDEN = (math.sqrt(5) - 1) / 2


def of_one_task(episodes: Iterable[Episode], chosen: Sequence[str], source: str) -> list[str]:
    """The names of the episodes with a `chosen` instruction. With none chosen, all must be of one task."""
    texts, tasks = {}, set()
    for episode in episodes:
        texts[episode.name] = episode.task
        tasks.add(_task_of(episode))
    if chosen:
        if names := [name for name, text in texts.items() if is_among(text, chosen)]:
            return names
        raise BadInput(
            f"{source}: no episode has the instruction {' or '.join(map(repr, chosen))}. "
            f"Choose from: {_listed(texts.values())}."
        )
    if len(tasks - {""}) > 1:
        raise BadInput(
            f"{source}: this holds several tasks: {_listed(texts.values())}. Choose one with "
            "--instruction TEXT, which `init` and `export` take, or with reference.instructions in a recipe. "
            "Name several, or use *, if they are wordings of one task."
        )
    return list(texts)


def is_among(text: str, patterns: Iterable[str]) -> bool:
    """`*` in a pattern stands for any text. Letter case, spacing and punctuation do not count."""
    return any(_matches(_plain(text), [_plain(part) for part in one.split("*")]) for one in patterns)


def instructions_for(
    given: Sequence[str], task: Task, recorded: Iterable[str], scripted: bool
) -> tuple[str, ...]:
    """The recipe's own, or else the `recorded` episodes' in about their proportions, or else the task's.

    A recipe that only repeats the task's sentences has none of its own.
    """
    if given and tuple(given) != task.instructions:
        return tuple(given)
    # Only the first of a task's sentences is sure to say nothing of how its script takes hold.
    return in_proportion(recorded) or (task.instructions if scripted else task.instructions[:1])


def in_proportion(texts: Iterable[str]) -> tuple[str, ...]:
    """A short list from which an even draw gives each text about as often. Empty texts are left out."""
    counts = Counter(filter(None, texts))
    unit = math.gcd(*counts.values())
    repeated = [text for text in sorted(counts) for _ in range(counts[text] // unit)]
    return tuple(repeated[:: math.ceil(len(repeated) / _MOST_KEPT) or 1])


def in_turn(instructions: Sequence[str], number: int) -> str:
    """The instruction of the episode with this number. Any stretch of numbers has about the list's mix."""
    return instructions[int(number * _GOLDEN % 1 * len(instructions))] if instructions else ""


def are_built_in(texts: Iterable[str]) -> bool:
    """Whether all are built-in tasks' sentences."""
    return all(_plain(text) in _built_in() for text in texts)


def _task_of(episode: Episode) -> str:
    """The wordings of a built-in task are one task, and a run's episodes have its task in any wording."""
    text = _plain(episode.task)
    if text in _built_in():
        return _built_in()[text]
    return "" if "attempt" in episode.provenance else text


@functools.cache
def _built_in() -> dict[str, str]:
    return {_plain(text): name for name in task_names() for text in load_task(name).instructions}


def _plain(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def _matches(text: str, parts: Sequence[str]) -> bool:
    if len(parts) == 1:
        return text == parts[0]
    at = len(parts[0])
    for part in parts[1:-1]:
        if (found := text.find(part, at)) < 0:
            return False
        at = found + len(part)
    return text.startswith(parts[0]) and text[at:].endswith(parts[-1])


def _listed(texts: Iterable[str]) -> str:
    counts = Counter(texts)
    shown = ", ".join(f"{text[:200]!r} ({count})" for text, count in counts.most_common(_MOST_LISTED))
    return shown + (f" and {len(counts) - _MOST_LISTED} more" if len(counts) > _MOST_LISTED else "")
