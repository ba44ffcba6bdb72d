"""What a restyling back end is. Each is one module in `backends/`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from foldline.craft.clip import Clip
from foldline.craft.settings import CraftSettings
from foldline.datasets.episode import Episode, Scalar
from foldline.settings import Progress


@dataclass(frozen=True, kw_only=True, eq=False)
class RealPair:
    """A real frame, and the twin's render of the same moment."""

    camera: str
    episode: str
    fixed: bool
    """Whether its background is a photo."""
    render: Clip
    """Three frames, of which it is the second."""
    real: NDArray[np.uint8]


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingSet:
    """What a back end may learn the look from."""

    episodes: Sequence[Episode]
    """The reference's fitting part."""
    cameras: Sequence[str]
    holding: Sequence[NDArray[np.bool_]] = ()
    """For each episode, [T] whether a hand seems to hold something. Empty if that is not known."""
    pairs: Callable[[], Iterable[RealPair]] | None = None
    """Replays the episodes, which takes a minute or so. None without a twin."""
    seed: int = 0
    threads: int = 1
    device: str = "cpu"
    """What trains, as torch names it."""


@dataclass(frozen=True, kw_only=True)
class RestyleRequest:
    """What one try at restyling an episode is told, besides its clips."""

    seed: int
    task: str = ""
    """The episode's instruction."""
    thing: str = ""
    """What is handled, such as `towel`, if that is known."""
    threads: int = 1


@dataclass(frozen=True, kw_only=True, eq=False)
class Painting:
    """One look for all the views of an episode."""

    videos: Mapping[str, NDArray[np.uint8]]
    """By camera, in the shape of its clip."""
    provenance: Mapping[str, Scalar] = field(default_factory=dict)


Painter = Callable[[Mapping[str, Clip], RestyleRequest], Painting]


class Backend(ABC):
    """Making one is cheap: torch is imported, and weights are read, only by the methods that need them."""

    card: ClassVar[str]
    """The file by which its finished model folder is known."""
    large: ClassVar[bool] = False
    """Whether a machine has room for one copy on each GPU, and not one on each core."""

    def __init__(self, settings: CraftSettings) -> None:
        self.settings = settings

    @property
    def device(self) -> Literal["cpu", "cuda"]:
        """What its workers are given."""
        return "cpu"

    @property
    def needs_video(self) -> bool:
        """Whether `prepare` needs a reference with video."""
        return True

    def check(self) -> dict[str, str]:
        """Refuse what cannot work, downloading nothing. Gives a fingerprint of each file named, by key."""
        return {}

    @abstractmethod
    def prepare(self, training_set: TrainingSet, out: Path, progress: Progress) -> list[str]:
        """Write the model, as a folder of files with no subfolders. Gives notes for the user."""

    def cameras(self, model: Path) -> Sequence[str]:
        """Check a model folder, and give the cameras that it is for. Empty if it is for any."""
        return ()

    def left_alone(self, model: Path, cameras: Sequence[str]) -> list[str]:
        """Those of `cameras` whose video this model would not change."""
        return []

    @abstractmethod
    def load(self, model: Path) -> Painter:
        """Called once in each worker. The folder is gone afterwards."""
