"""Looking over a dataset's numbers for faults, an episode at a time, and mending those that can be."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from foldline.datasets.faults import Faults, some
from foldline.errors import BadInput

UNSURVEYED = (
    "Only the metadata was read: the counts are as declared, and faults in the data are not looked for"
)


class Survey:
    """Checks each episode in turn, and then all together. Its memory does not grow."""

    def __init__(self, names: Mapping[str, tuple[str, ...]], fps: float, faults: Faults) -> None:
        """`names` are the columns of each vector, by its key."""
        self._names, self._fps, self._faults = names, fps, faults
        self._extremes: dict[str, NDArray[np.float32]] = {}
        self._step_moments = np.zeros(3)

    def add(
        self,
        episode: int | str,
        file: str,
        time: NDArray[np.float64],
        vectors: Mapping[str, NDArray[np.float32]],
    ) -> None:
        """Record what can be read through in an episode, and refuse what cannot."""
        steps = np.diff(time)
        with np.errstate(over="ignore"):
            self._step_moments += len(steps), steps.sum(), (steps**2).sum()
        self.check(episode, file, vectors)
        for key, values in vectors.items():
            values = np.where(np.isfinite(values), values, np.nan)
            seen = np.concatenate([values, self._extremes.get(key, values[:0])])
            self._extremes[key] = np.stack([np.fmin.reduce(seen), np.fmax.reduce(seen)])

    def check(self, episode: int | str, file: str, vectors: Mapping[str, NDArray[np.float32]]) -> None:
        """The part of `add` that needs no other episode."""
        for key, values in vectors.items():
            self._check(key, values, episode, file)

    def _check(self, key: str, values: NDArray[np.float32], episode: int | str, file: str) -> None:
        names, gaps = self._names[key], ~np.isfinite(values)
        if values.shape[1] != len(names):
            raise BadInput(
                f"{file}: {key} has {values.shape[1]} values in episode {episode}, and {len(names)} in "
                "the rest of the dataset. Keep recordings of different robots in separate datasets."
            )
        for column in np.flatnonzero(gaps.any(axis=0)):
            what = f"{key} column '{names[column]}' is NaN or infinite"
            if gaps[:, column].all():
                raise BadInput(f"{file}: {what} throughout episode {episode}. Delete or record it again.")
            first = f"The first is frame {gaps[:, column].argmax()} of episode {episode}."
            self._faults.add(f"{what} in some frames, which are interpolated", episode, first)

    def conclude(self) -> None:
        """Record the faults that only the whole dataset shows."""
        count, total, squares = self._step_moments
        if not count:
            return
        step, fps = total / count, self._fps
        if abs(step * fps - 1) > 0.02:
            self._faults.add(
                f"The dataset declares {fps:g} fps, but its timestamps run at {1 / step:.3g} fps. "
                "Speeds are measured by the timestamps"
            )
        if (jitter := np.sqrt(max(squares / count - step**2, 0))) > 0.02 * step:
            self._faults.add(
                f"Frames are irregular: {1000 * step:.1f} ms apart, give or take {1000 * jitter:.1f} ms"
            )
        for key, (low, high) in self._extremes.items():
            if constant := [self._names[key][column] for column in np.flatnonzero(low == high)]:
                self._faults.add(
                    f"{key} never changes in {some(constant)}. A trainer divides by each column's spread, "
                    "so any other value there later becomes a huge input"
                )


def fill_gaps(values: NDArray[np.float32], time: NDArray[np.float64]) -> NDArray[np.float32]:
    """A copy with NaN and infinite values interpolated over time. Each column needs a finite value."""
    filled, known = values.copy(), np.isfinite(values)
    for column in np.flatnonzero(~known.all(axis=0)):
        here = known[:, column]
        filled[~here, column] = np.interp(time[~here], time[here], values[here, column])
    return filled
