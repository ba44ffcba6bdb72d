"""What `init` found that has no recipe key: each episode's fit. It is stored in the twin's folder."""

from pathlib import Path
from statistics import median
from typing import Any, Literal, Self

from pydantic import Field, ValidationError

from foldline.datasets import Episode
from foldline.datasets.identity import Signature, signature
from foldline.errors import BadInput
from foldline.settings import Settings
from foldline.sim1.cameras import CameraSettings
from foldline.sim1.rigs.description import Base
from foldline.sim1.tabletop import Tabletop
from foldline.storage import atomic
from foldline.storage.files import read_record

FORMAT_VERSION = 1
RECORD = "twin.json"


class Contact(Settings):
    """One hand on the object, between two rows that are both included."""

    arm: int = Field(ge=0)
    kind: Literal["grasp", "press"]
    """`press` is a fingertip that bears on the object without closing on it."""
    first: int
    last: int
    place: tuple[float, float] | None = None
    """m: the rest coordinates of the point that is touched. None once the object has been moved."""


class Gripper(Settings):
    """The fingers as a wrist camera sees them."""

    colours: tuple[tuple[int, int, int], ...]
    """RGB samples."""
    reach: tuple[tuple[float, float], ...]
    """A polygon round wherever they go, in shares of the picture's width and height."""


class EpisodeFit(Settings):
    """One episode's set-up as it began."""

    name: str
    signature: Signature
    cameras: dict[str, CameraSettings] = Field(default_factory=dict)
    """By name, each camera where it stood in this episode."""
    lags: dict[str, float] = Field(default_factory=dict)
    """By camera, the s by which its pictures are older than the joints in the same row."""
    tabletop: Tabletop | None = None
    """None if no cloth or rope was found."""
    contacts: tuple[Contact, ...] = ()
    material: dict[str, float] = Field(default_factory=dict)
    """By key of `[cloth]` or `[rope]`, its own values, if its object is not the one that the recipe's fit."""
    texture: str = ""
    """The path, from the twin's folder, of the object's top side as this episode's video shows it."""
    notes: tuple[str, ...] = ()
    """What could not be fitted in it, and why."""


class KnownScene(Settings):
    """What a teleoperated episode carries in its provenance, under `scene`. It needs no fit."""

    bases: dict[str, Base]
    tabletop: Tabletop
    contacts: tuple[Contact, ...]

    @classmethod
    def of(cls, episode: Episode, bases: dict[str, Base]) -> Self | None:
        """None unless it has one, with its arms standing at `bases`."""
        try:
            scene = cls.model_validate_json(str(episode.provenance.get("scene")))
        except ValidationError:
            return None
        return scene if scene.bases == bases else None


class Twin(Settings):
    """The contents of `twin.json`."""

    format_version: Literal[1] = 1
    episodes: tuple[EpisodeFit, ...] = ()
    """The fitting episodes."""
    unfitted: dict[str, str] = Field(default_factory=dict)
    """By name, why a camera could not be fitted. Its place in the recipe is only the rig's usual one."""
    grippers: dict[str, Gripper] = Field(default_factory=dict)
    """By wrist camera, if it shows its fingers."""
    slack_deg: dict[str, float] = Field(default_factory=dict)
    """By wrist camera, how far it strays from where the joints put it."""
    size: tuple[float, float] | None = None
    """m: the towel's width and length, if the episodes share one."""
    measured: tuple[float | None, float | None] = (None, None)
    """m: the same, as far as the user gave them."""
    written: dict[str, Any] = Field(default_factory=dict)
    """By dotted key, the fitted values as `init` wrote them. One that now differs was set by the user."""
    held: dict[str, Any] = Field(default_factory=dict)
    """By dotted key, the values that the user had set by then."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        """From the folder that `reference.twin` names."""
        if not folder.is_dir():
            raise BadInput(f"reference.twin: there is no folder {folder}. Move it along with its recipe.")
        return read_record(cls, folder / RECORD, "twin", FORMAT_VERSION, "Run `foldline init` again.")

    def save(self, folder: Path) -> None:
        """As `load` reads it."""
        atomic.write_text(folder / RECORD, self.model_dump_json() + "\n")

    def lags(self) -> dict[str, float]:
        """By camera, its median lag in s."""
        names = {name for fit in self.episodes for name in fit.lags}
        return {name: median(fit.lags[name] for fit in self.episodes if name in fit.lags) for name in names}

    def fit_of(self, episode: Episode) -> EpisodeFit | None:
        """The stored fit of an episode in its dataset's own columns, known by its motion and then its name.

        A fit counts rows, so it is of no use to a trimmed copy, or to an episode that shares some motion.
        """
        own = signature(episode)
        found = (fit for fit in self.episodes if fit.signature == own)
        return min(found, key=lambda fit: fit.name != episode.name, default=None)
