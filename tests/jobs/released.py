"""What release 0.1.0 stored, from simulated recordings of a rope. Never make the archive again.

It holds `recordings`, the `recipe.toml` that `init` wrote for them, and from that a `run` with its restyling
model and report, a `mixed` export, a `steered` folder and a `policy`. `cable.toml` is from `calibrate`, and
`rig` has a rig file. The folder that they were made in is given as /data.
"""

import shutil
from pathlib import Path

import pytest

CHANGES = [
    "rope.vertices=12",
    "craft.episodes=1",
    "craft.train_steps=4",
    "craft.resolution=32",
    "export.keypoints=true",
]


@pytest.fixture
def released(tmp_path):
    shutil.unpack_archive(
        Path(__file__).with_name("release_0_1.tar.xz"), lab := tmp_path / "lab", filter="data"
    )
    for path in (lab / "run/run.json", lab / "run/recipe.toml", lab / "steered/recipe.toml"):
        path.write_text(path.read_text().replace('"/data/', f'"{lab}/'))
    return lab


def generate(command, lab, *more, out="run", episodes=6):
    """As the run was made."""
    changes = [part for change in CHANGES for part in ("--set", change)]
    return command(
        "generate", lab / "recipe.toml", "--out", lab / out, "--episodes", episodes, *changes, *more
    )
