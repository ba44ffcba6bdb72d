"""An episode's instruction, from the table of tasks, the episode list or a column of text."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from foldline.datasets.faults import Faults
from foldline.datasets.instructions import instruction_keys, texts
from foldline.datasets.lerobot.catalog import Entry
from foldline.datasets.lerobot.columns import read_texts
from foldline.datasets.lerobot.rows import Rows, task_index_keys
from foldline.datasets.storage.folder import File


def episode_task(entry: Entry, file: File, rows: Rows, table: Mapping[int, str], faults: Faults) -> str:
    """The instruction that most of its rows have, or nothing. `table` is the text of each `task_index`."""
    shares = next(filter(None, _sources(entry, file, rows, table)), None)
    if not shares:
        return ""
    ((task, _),) = shares.most_common(1)
    if len(shares) > 1:
        example = f"Episode {entry.index} is taken to be '{task}'."
        faults.add("The instruction changes midway, so that of most rows is used", entry.index, example)
    return task


def _sources(entry: Entry, file: File, rows: Rows, table: Mapping[int, str]) -> Iterator[Counter[str]]:
    """How many rows have each instruction, by each place that may say, the most trusted first."""
    indexed = []
    for key in task_index_keys(rows.scalars):
        numbers, first, counts = np.unique(rows.scalars[key], return_index=True, return_counts=True)
        shares = Counter[str]()
        for at in first.argsort():
            if text := table.get(numbers[at]):
                shares[text] += int(counts[at])
        indexed.append((key, shares))
    for key, shares in indexed:
        # LeRobot's tools renumber task_index and leave GR00T's annotations as they were.
        if key == "task_index" or not entry.tasks or shares.keys() <= set(entry.tasks):
            yield shares
    yield Counter(entry.tasks[:1])
    for key in instruction_keys(rows.columns):
        cells = read_texts(file, entry.index, rows.numbers, key)
        yield Counter(text for cell in cells for text in texts(cell)[:1])
