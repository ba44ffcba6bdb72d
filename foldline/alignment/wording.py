"""Numbers and lists as they appear in sentences."""

import math
from collections.abc import Sequence

from foldline.datasets.faults import some


def listed(names: Sequence[str], most: int = 6) -> str:
    """`a, b, c and 9 more`."""
    return some(names, most)


def joined(names: Sequence[str]) -> str:
    """`a, b and c`, with a comma before the last if any has an "and" of its own."""
    last = ", and " if any(" and " in name for name in names) else " and "
    return last.join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def capitalised(text: str) -> str:
    """With a capital first, and the rest as it was."""
    return text[:1].upper() + text[1:]


def counted(count: int, noun: str) -> str:
    """`1 gap`, `2 gaps`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def amount(value: float, unit: str, among: Sequence[float] = ()) -> str:
    """`value` with its unit, in enough digits to tell it from the other numbers of its sentence."""
    numbers = [value, *among]
    size, extent = max(map(abs, numbers)), max(numbers) - min(numbers)
    resolution = min(size / 100, extent / 10 or size / 100)
    decimals = max(0, -math.floor(math.log10(resolution))) if resolution > 0 else 0
    text = f"{value:z.{decimals}f}" if decimals <= 8 and size < 1e9 else f"{value:.6g}"
    return _with_unit(text, unit)


def beside(value: float, other: float, unit: str) -> str:
    """`amount`, less the last zeros that it shares with `other`: `3.7` and `0.5`, not `3.70` and `0.50`."""
    texts = [amount(each, "", [value, other]) for each in (value, other)]
    while all("." in text and "e" not in text and text[-1] in "0." for text in texts):
        texts = [text[:-1] for text in texts]
    return _with_unit(texts[0], unit)


def roughly(value: float, unit: str) -> str:
    """`value` to two significant figures, with its unit."""
    return _with_unit(f"{float(f'{value:.2g}'):g}", unit)


def span(low: float, high: float, unit: str, among: Sequence[float] = ()) -> str:
    """`0.25 to 0.30 m`, or one amount where the two read the same."""
    numbers = [low, high, *among]
    start = amount(low, "", numbers)
    return ("" if start == amount(high, "", numbers) else f"{start} to ") + amount(high, unit, numbers)


def _with_unit(number: str, unit: str) -> str:
    return number + (unit if unit in ("", "%") else f" {unit}")
