"""Adding up this process's CPU time by kind of work."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

_spent: defaultdict[str, float] = defaultdict(float)


@contextmanager
def timed(kind: str) -> Iterator[None]:
    """Count a block, or a decorated function, towards `kind`. Blocks must not be nested."""
    began = time.process_time()
    try:
        yield
    finally:
        _spent[kind] += time.process_time() - began


def spent() -> dict[str, float]:
    """Seconds so far."""
    return dict(_spent)
