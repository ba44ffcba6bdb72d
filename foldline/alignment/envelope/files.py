"""An envelope in a report's folder: `envelope.json` to read, and the synthetic values in `envelope.npz`."""

import hashlib
from pathlib import Path
from typing import Any

from pydantic import Field

from foldline.alignment.descriptors.table import Descriptor
from foldline.alignment.envelope.region import Envelope
from foldline.alignment.statistics.pairing import Sample
from foldline.datasets.arrays import ArrayFile, write_arrays
from foldline.errors import BadInput
from foldline.settings import Settings
from foldline.storage.atomic import new_file, write_text
from foldline.storage.files import read_record

FORMAT_VERSION = 1
RECORD, ARRAYS = "envelope.json", "envelope.npz"
REMEDY = "Copy the whole report folder again, or write the report anew with `foldline coverage`."
_NAMES = ("values", "groups", "drawn", "folds")


class _Column(Settings):
    name: str
    family: str
    unit: str
    low: float
    high: float


class _Record(Settings):
    format_version: int = Field(ge=1)
    error_level: float = Field(gt=0, lt=1)
    rollouts: int
    arrays_sha256: str
    """Ties the two files together, since they cannot be replaced at once."""
    descriptors: tuple[_Column, ...] = Field(min_length=1)
    measuring: dict[str, Any] | None = None


def write_envelope(envelope: Envelope, folder: Path) -> None:
    """Write it even if it has too few rollouts, so that a later check can say so."""
    sample = envelope.sample
    with new_file(folder / ARRAYS) as scratch:
        arrays = sample.values, sample.groups, sample.drawn, envelope.folds
        write_arrays(scratch, dict(zip(_NAMES, arrays, strict=True)))
    record = _Record(
        format_version=FORMAT_VERSION,
        error_level=envelope.level,
        rollouts=envelope.rollouts,
        measuring=None if envelope.measuring is None else dict(envelope.measuring),
        arrays_sha256=_digest(folder / ARRAYS),
        descriptors=tuple(
            _Column(name=column.name, family=column.family, unit=column.unit, low=low, high=high)
            for column, (low, high) in zip(envelope.columns, envelope.extent.T.tolist(), strict=True)
        ),
    )
    write_text(folder / RECORD, record.model_dump_json(indent=2) + "\n")


def load_envelope(folder: str | Path) -> Envelope:
    """Read the envelope in a report's folder. It holds only numbers and names."""
    folder = Path(folder).expanduser()
    for name in (RECORD, ARRAYS):
        if not (folder / name).is_file():
            raise BadInput(f"{folder}: there is no {name} here. {REMEDY}")
    record = read_record(_Record, folder / RECORD, "envelope", FORMAT_VERSION, REMEDY)
    if _digest(folder / ARRAYS) != record.arrays_sha256:
        raise BadInput(f"{folder / ARRAYS}: this is damaged, or is from another report. {REMEDY}")
    values, groups, drawn, folds = (ArrayFile(folder / ARRAYS)[name] for name in _NAMES)
    columns = tuple(Descriptor(name=c.name, family=c.family, unit=c.unit) for c in record.descriptors)
    if values.shape[1:] != (len({column.name for column in columns}),) or values.shape[1] != len(columns):
        raise BadInput(f"{folder / RECORD}: its descriptors are not those of {ARRAYS}. {REMEDY}")
    sample = Sample(episodes=tuple(map(str, range(len(values)))), values=values, groups=groups, drawn=drawn)
    return Envelope(
        columns=columns, sample=sample, folds=folds, level=record.error_level, measuring=record.measuring
    )


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
