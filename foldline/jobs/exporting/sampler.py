"""Draws a Foldline export's frames with a real share and with the report's weights, without copies.

Every export carries this file. It needs only NumPy and PyTorch, so it works in the trainer's environment:

    from sampler import MixSampler

    dataset = LeRobotDataset("local/foldline", root=root)
    loader = DataLoader(dataset, batch_size=64, sampler=MixSampler(root))

Run as a program, it is `lerobot-train` with this sampler and the statistics of the mix.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

FORMAT_VERSION = 1


class MixSampler(torch.utils.data.Sampler):
    """Row numbers of a `LeRobotDataset`, in a new order each epoch that depends only on `seed`.

    `real_share` is by default the one that the dataset was exported with. Among synthetic frames, each is
    drawn in proportion to its episode's weight. `episodes` must be the dataset's own selection, if it has
    one. `drop_last_frames` leaves out the end of every episode. An epoch has `num_samples` rows, by default
    as many as can be drawn from. Processes with the same seed and another `rank` split each epoch.
    """

    def __init__(
        self,
        root: str | Path,
        *,
        real_share: float | None = None,
        weights: bool = True,
        episodes: Sequence[int] | None = None,
        drop_last_frames: int = 0,
        num_samples: int | None = None,
        seed: int = 0,
        rank: int = 0,
        world_size: int = 1,
    ) -> None:
        meta = Path(root).expanduser() / "meta"
        record = json.loads((meta / "foldline.json").read_text(encoding="utf-8"))
        if record["format_version"] > FORMAT_VERSION:
            raise ValueError(f"{root} has format {record['format_version']}. Use its own sampler.py.")
        table = np.loadtxt(meta / "sampling.csv", delimiter=",", skiprows=1, ndmin=2)
        if table[:, 1].sum() != json.loads((meta / "info.json").read_text(encoding="utf-8"))["total_frames"]:
            raise ValueError(f"{root} has changed since it was exported, so its table no longer fits it.")
        if not 0 <= rank < world_size:
            raise ValueError(f"rank must be from 0 to {world_size - 1}, not {rank}.")
        _, frames, real, weight = (table if episodes is None else table[sorted(episodes)]).T
        self._starts = (np.cumsum(frames) - frames).astype(np.int64)
        self._lengths = np.maximum(frames - drop_last_frames, 0).astype(np.int64)
        if real_share is None and record["mix"]:
            real_share = record["mix"]["real_share"]
        mass = _mass(self._lengths * (weight if weights else 1.0), real == 1, real_share)
        self._edges = np.concatenate([[0], np.cumsum(mass)]) / mass.sum()
        self._count = -(-(num_samples or int(self._lengths.sum())) // world_size)
        self._seed, self._rank, self._world_size = seed, rank, world_size
        self._epoch = self._start = 0

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[int]:
        rng, total = np.random.default_rng([self._seed, self._epoch]), self._count * self._world_size
        # Evenly spaced draws from a random start give every episode its due, to within one frame.
        draws = np.minimum((rng.permutation(total) + rng.uniform()) / total, self._edges[-1] * (1 - 1e-15))
        draws = draws[self._rank :: self._world_size][self._start :]
        self._epoch, self._start = self._epoch + 1, 0
        episode = np.searchsorted(self._edges, draws, side="right") - 1
        along, lengths = (
            (draws - self._edges[episode]) / np.diff(self._edges)[episode],
            self._lengths[episode],
        )
        return map(int, self._starts[episode] + np.minimum((along * lengths).astype(np.int64), lengths - 1))

    def set_epoch(self, epoch: int) -> None:
        """Choose the next epoch. Otherwise each pass takes the one after the last."""
        self._epoch = epoch

    def state_dict(self) -> dict[str, int]:
        return {"epoch": self._epoch, "start_index": self._start}

    def load_state_dict(self, state: dict[str, int]) -> None:
        """Go on from a place within an epoch, as `lerobot-train --resume` does."""
        self._epoch, self._start = state["epoch"], state["start_index"]


def _mass(mass: np.ndarray, real: np.ndarray, share: float | None) -> np.ndarray:
    """Each episode's part of the draws, up to a common factor."""
    if not mass.any():
        raise ValueError("There are no frames to draw.")
    if share is None:
        return mass
    if not 0 <= share <= 1:
        raise ValueError(f"real_share must be from 0 to 1, not {share}.")
    for name, members, wanted in (("real", real, share), ("synthetic", ~real, 1 - share)):
        if wanted and not mass[members].any():
            raise ValueError(f"A real share of {share} needs {name} episodes, and there are none.")
        mass[members] *= wanted / (mass[members].sum() or 1)
    return mass


def sampled_stats(root: str | Path) -> dict[str, dict[str, np.ndarray]]:
    """What to update `dataset.meta.stats` with, so that they are those of the mix as it was exported.

    Empty unless the mix was left to this sampler.
    """
    path = Path(root).expanduser() / "meta/sampled_stats.json"
    stats = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    return {key: {name: np.array(value) for name, value in each.items()} for key, each in stats.items()}


def train() -> None:
    """Run LeRobot's trainer, 0.6.1 or 0.3.3, which has no option for a sampler."""
    from importlib import import_module
    from importlib.util import find_spec

    newer = find_spec("lerobot.scripts.lerobot_train") is not None
    trainer: Any = import_module("lerobot.scripts.lerobot_train" if newer else "lerobot.scripts.train")
    factory = "make_train_eval_datasets" if newer else "make_dataset"
    make, made = getattr(trainer, factory), {}

    def make_datasets(config: Any) -> Any:
        datasets = make(config)
        dataset = datasets[0] if newer else datasets
        if getattr(config.dataset, "streaming", False):
            raise SystemExit("A streamed dataset cannot take a sampler.")
        for key, stats in sampled_stats(dataset.root).items():
            if not (config.dataset.use_imagenet_stats and key in dataset.meta.camera_keys):
                dataset.meta.stats[key] = stats
        # 0.3.3 asks for a sampler only if the policy has this setting.
        config.policy.drop_n_last_frames = drop = getattr(config.policy, "drop_n_last_frames", 0)
        made["sampler"] = MixSampler(
            dataset.root, episodes=dataset.episodes, drop_last_frames=drop, seed=config.seed or 0
        )
        return datasets

    def sampler(*_: Any, **__: Any) -> MixSampler:
        print("Frames are drawn by Foldline's MixSampler.", flush=True)
        return made["sampler"]

    setattr(trainer, factory, make_datasets)
    trainer.EpisodeAwareSampler = sampler
    trainer.main()


if __name__ == "__main__":
    train()
