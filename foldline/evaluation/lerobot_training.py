"""Training ACT with LeRobot's own trainer, under LeRobot's own Python."""

import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from foldline.cluster.session import local_cores
from foldline.datasets import open_dataset
from foldline.errors import BadInput
from foldline.evaluation.lerobot_actor import OFFLINE, find_checkpoint
from foldline.jobs import exporting
from foldline.jobs.exporting.builder import SAMPLER
from foldline.jobs.exporting.card import train_flags
from foldline.settings import Progress

_CHUNK, _SENT = 2.0, 0.5  # s of actions that are predicted, and that are sent before it looks again
_REPORTS = 100
_SAMPLER = Path(exporting.__file__).with_name(SAMPLER)
# Its backbone starts untrained, since the weights would be downloaded, and so it needs a higher rate.
_USUAL = (
    "--policy.pretrained_backbone_weights=null",
    "--policy.optimizer_lr=1e-4",
    "--policy.optimizer_lr_backbone=1e-4",
    "--dataset.image_transforms.enable=true",
)


@dataclass(frozen=True, kw_only=True)
class ActTrainer:
    """It uses a GPU if LeRobot finds one."""

    python: Path
    steps: int
    flags: Sequence[str] = ()
    """For `lerobot-train`. They come last, and so prevail."""

    def check(self) -> None:
        """Refuse an interpreter that lacks LeRobot, before anything is generated for it."""
        try:
            found = subprocess.run(
                [self.python, "-P", "-c", "import lerobot.scripts.lerobot_train"],
                capture_output=True,
                env=OFFLINE | dict(os.environ),
            )
            cause = found.returncode and _last_line(found.stderr.decode(errors="replace"))
        except OSError as error:
            cause = str(error.strerror)
        if cause:
            raise BadInput(f"--python {self.python}: {cause}. Give the python that has lerobot[training].")

    def train(
        self, dataset: Path, episodes: Sequence[int], weighted: bool, seed: int, out: Path, progress: Progress
    ) -> None:
        """Put the checkpoint in `out`. With `weighted`, frames are drawn by a run's weights."""
        fps, every = open_dataset(dataset, videos=False).schema.fps, max(self.steps // _REPORTS, 1)
        out.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".", dir=out.parent) as scratch:
            command = [
                *(str(self.python), "-P"),
                *([str(_SAMPLER)] if weighted else ["-m", "lerobot.scripts.lerobot_train"]),
                *train_flags(str(dataset)),
                *_USUAL,
                f"--dataset.episodes={list(episodes)}",
                f"--policy.chunk_size={round(_CHUNK * fps)}",
                f"--policy.n_action_steps={round(_SENT * fps)}",
                f"--num_workers={local_cores()}",  # A GPU waits for them to decode the video.
                *self.flags,
                *(f"--steps={self.steps}", f"--save_freq={self.steps}", f"--log_freq={every}"),
                *(f"--seed={seed}", f"--output_dir={scratch}/out"),
            ]
            caches = {"HF_DATASETS_CACHE": f"{scratch}/tables"}
            with subprocess.Popen(
                command,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                env=OFFLINE | caches | dict(os.environ),
            ) as process:
                done, last = 0, ""
                try:
                    for line in process.stdout or ():
                        done, last = done + every * (" loss:" in line), line.strip() or last
                        progress(min(done, self.steps), self.steps)
                except BaseException:
                    process.kill()
                    raise
            if process.returncode or not (checkpoint := find_checkpoint(Path(scratch, "out"))):
                raise BadInput(f"LeRobot could not train on {dataset} ({last}). Check --python and --act.")
            checkpoint.resolve().rename(out)


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2] or "it failed"
