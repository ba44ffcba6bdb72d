"""Episodes and arrays that stay on disk until they are asked for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar, overload

from numpy.typing import NDArray

from foldline.datasets.episode import Episode

Record = TypeVar("Record")


class LazyEpisodes(Sequence[Episode], Generic[Record]):
    """Loads an episode from its small record each time that it is indexed."""

    def __init__(self, records: Sequence[Record], load: Callable[[Record], Episode]) -> None:
        self._records, self._load = records, load

    def __len__(self) -> int:
        return len(self._records)

    def __iter__(self) -> Iterator[Episode]:
        return map(self._load, self._records)

    @overload
    def __getitem__(self, index: int) -> Episode: ...
    @overload
    def __getitem__(self, index: slice) -> list[Episode]: ...
    def __getitem__(self, index: int | slice) -> Episode | list[Episode]:
        if isinstance(index, slice):
            return list(map(self._load, self._records[index]))
        return self._load(self._records[index])


class LazyArrays(Mapping[str, NDArray[Any]]):
    """Reads a named array each time that it is asked for."""

    def __init__(self, names: Sequence[str], load: Callable[[str], NDArray[Any]]) -> None:
        self._names, self._load = names, load

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._names:
            raise KeyError(name)
        return self._load(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
