"""The most that Foldline reads. Each is checked against what a file declares, before memory is spent."""

from dataclasses import dataclass

from foldline.errors import BadInput

_MIB, _GIB = 2**20, 2**30


class TooLarge(BadInput):
    """Something is over a `Limit`. Unlike other faults, this is never read through."""


@dataclass(frozen=True)
class Limit:
    """The most of one thing."""

    subject: str
    most: int
    unit: str
    remedy: str

    def check(self, amount: int, where: object = "") -> None:
        """Refuse an `amount` that is over the limit. `where` names the file, unless the caller adds that."""
        if amount > self.most:
            raise TooLarge(
                f"{f'{where}: ' if where else ''}{self.spelled(amount)} is over the limit of "
                f"{self.spelled(self.most)} for {self.subject}. {self.remedy}"
            )

    def spelled(self, amount: int) -> str:
        """An amount with its unit."""
        amount = min(amount, 10**30)  # A file may declare any number at all.
        if self.unit != "bytes":
            return f"{amount:,} {self.unit}"
        return f"{amount / _GIB:,.4g} GiB" if amount >= _GIB else f"{amount / _MIB:.4g} MiB"


_SPLIT = "Check that the file is sound, or split it."
_WRONG_FILE = "Check that it is the right file."
_DECIMATE = "Decimate the mesh: it is remeshed far more coarsely anyway."

SETTINGS = Limit("a dataset's settings", 16 * _MIB, "bytes", _WRONG_FILE)
TOML = Limit("a recipe or another TOML file", _MIB, "bytes", _WRONG_FILE)
TOML_ITEMS = Limit("the keys and values of a TOML file", 50_000, "items", _WRONG_FILE)
TOML_DEPTH = Limit("a dotted key, or nested brackets", 16, "levels", "No setting lies that deep.")
TOML_NUMBER = Limit("a number in TOML", 100, "characters", "Write a shorter one.")
TEXT = Limit("a table or other metadata", 256 * _MIB, "bytes", _SPLIT)
FOOTER = Limit("a Parquet file's footer", 256 * _MIB, "bytes", _SPLIT)
EPISODES = Limit("a dataset", 5_000_000, "episodes", _SPLIT)
FRAMES = Limit("an episode", 1_000_000, "frames", "Cut the recording into episodes.")
JOINTS = Limit("a state or an action", 4096, "values", "Keep only the joints in it.")
CAMERAS = Limit("an episode's pictures", 64, "cameras", "Remove those that you do not need.")
FRAME_SIDE = Limit("a side of a camera's frames", 8192, "pixels", "Check the size, or scale the frames down.")
VIDEO_FRAMES = Limit("a video file", 10_000_000, "frames", _SPLIT)
BLOCK = Limit("a Parquet row group, an HDF5 chunk or a track, unpacked", _GIB, "bytes", _SPLIT)
ARRAY = Limit("a side array, or frames read at once", 8 * _GIB, "bytes", "Use fewer or smaller frames.")
IMAGE_FILE = Limit("one photo or frame as it is stored", 256 * _MIB, "bytes", "Save a smaller copy.")
PHOTO = Limit("a photo", 150_000_000, "pixels", "Save a smaller copy.")
MESH_FILE = Limit("a mesh file", 256 * _MIB, "bytes", _DECIMATE)
MESH_FACES = Limit("a mesh", 2_000_000, "faces or vertices", _DECIMATE)
POLYGON = Limit("one face of a mesh", 5000, "corners", "Triangulate the mesh.")
