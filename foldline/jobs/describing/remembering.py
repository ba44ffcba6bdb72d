"""Looking an episode's descriptors up in the cache, and measuring only those that are not there."""

import base64
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from foldline.alignment.descriptors.glimpse import Glimpse
from foldline.alignment.descriptors.measuring import Measured
from foldline.alignment.descriptors.table import Descriptor
from foldline.alignment.descriptors.tip_paths import SAMPLES, TipPaths
from foldline.errors import BadInput
from foldline.jobs.describing.cache import Cache, digest
from foldline.jobs.describing.contents import VideoDigests, code_digest


class Memory:
    """A cache of `Measured`."""

    def __init__(self, cache: Cache) -> None:
        self._cache, self._videos = cache, VideoDigests(cache)

    def recall(self, inputs: str, seen: Sequence[Glimpse], measure: Callable[[], Measured]) -> Measured:
        """What `measure` gives. It may depend on the pictures `seen`, and on what `inputs` is a hash of."""
        try:
            key = digest(code_digest(), inputs, *map(self._videos.of, seen))
        except (BadInput, OSError):  # Measuring says what is wrong with the video.
            return measure()
        if (record := self._cache.get(key)) is not None:
            return _from_record(record)
        measured = measure()
        if not any(glimpse.unreadable for glimpse in seen):
            self._cache.put(key, _to_record(measured))
        return measured


def _to_record(measured: Measured) -> list[Any]:
    values = [[column.family, column.name, column.unit, value] for column, value in measured.values.items()]
    paths = measured.paths
    arrays = (paths.time.astype("<f4"), paths.tips.astype("<f4"), paths.phases) if paths else ()
    return [values, measured.faults, [base64.b64encode(array.tobytes()).decode() for array in arrays]]


def _from_record(record: list[Any]) -> Measured:
    values, faults, arrays = record
    paths = None
    if arrays:
        time, tips, phases = (bytearray(base64.b64decode(text)) for text in arrays)
        paths = TipPaths(
            time=np.frombuffer(time, "<f4"),
            tips=np.frombuffer(tips, "<f4").reshape(SAMPLES, -1, 3),
            phases=np.frombuffer(phases, np.int8).reshape(SAMPLES, -1),
        )
    return Measured(
        values={_descriptor(family, name, unit): value for family, name, unit, value in values},
        faults=tuple(faults),
        paths=paths,
    )


@functools.lru_cache(maxsize=4096)
def _descriptor(family: str, name: str, unit: str) -> Descriptor:
    """One object for a column, and not one for each of its thousands of cells."""
    return Descriptor(name=name, family=family, unit=unit)
