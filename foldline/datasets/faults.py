"""Collecting what is wrong with a dataset, so that a fault shared by 1,000 episodes is one warning."""

from collections.abc import Sequence


def some(names: Sequence[object], most: int = 6) -> str:
    """List the first few names, and count the rest."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + rest


class Faults:
    """Warnings in the order met, each with the episodes it applies to."""

    def __init__(self) -> None:
        self._episodes: dict[str, list[int | str]] = {}
        self._examples: dict[str, str] = {}

    def add(self, sentence: str, episode: int | str | None = None, example: str = "") -> None:
        """Record a fault. `sentence` has no full stop. Only the first `example` of a fault is kept."""
        self._episodes.setdefault(sentence, []).extend([] if episode is None else [episode])
        self._examples.setdefault(sentence, example)

    def warnings(self, total: int) -> tuple[str, ...]:
        """One warning a fault, in a dataset of `total` episodes."""
        return tuple(
            f"{sentence}{_scope(episodes, total)}. {self._examples[sentence]}".rstrip()
            for sentence, episodes in self._episodes.items()
        )


def _scope(episodes: list[int | str], total: int) -> str:
    if len(episodes) <= 1:
        return "".join(f" (episode {episode})" for episode in episodes)
    return f" (all {total} episodes)" if len(episodes) == total else f" (episodes {some(episodes)})"
