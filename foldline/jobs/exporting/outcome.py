"""What an export came to."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from foldline.datasets.uris import is_uri
from foldline.jobs.exporting.card import train_command
from foldline.jobs.exporting.record import Record

VALIDATION = "validation"


@dataclass(frozen=True, kw_only=True)
class Exported:
    """A dataset that `export` wrote."""

    out: str | Path
    record: Record
    """What its `meta/foldline.json` says: the counts, the mix and the repairs."""

    @property
    def real_share(self) -> float:
        """Of the frames that are stored. Without copies, the sampler draws `record.mix.real_share`."""
        return self.record.real.frames / self.record.frames

    @property
    def validation(self) -> str | None:
        """The dataset of real episodes that were kept apart, if there is one."""
        return f"{self.out}/{VALIDATION}" if self.record.mix and self.record.mix.validation else None

    def summary(self) -> str:
        """Plain text for the terminal."""
        record, mix = self.record, self.record.mix
        real = "Stand-in" if record.reference == "stand-in" else "Real"
        lines = {"Dataset": f"{self.out} (LeRobot {record.version})"}
        for name, part in (("Synthetic", record.synthetic), (real, record.real)):
            if part.episodes:
                lines[name] = (
                    f"{part.episodes:,} episodes, {part.distinct:,} distinct; "
                    f"{part.frames:,} frames, {part.frames / record.frames:.1%}"
                )
        if mix and not mix.copies:
            lines["Sampler"] = f"draws {mix.real_share:.1%} from the reference"
        if mix and mix.validation:
            lines["Validation"] = f"{self.validation} ({len(mix.validation):,} episodes)"
        lines["Card"] = f"{self.out}/README.md"
        if record.trainable and not is_uri(self.out):
            lines["Train"] = shlex.join([*train_command(record, str(self.out)), "--output_dir=outputs/act"])
        return "\n".join(f"{name:<11}{text}" for name, text in lines.items())
