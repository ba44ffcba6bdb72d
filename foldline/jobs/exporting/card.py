"""The dataset card: a `README.md` with the Hugging Face Hub's front matter."""

import re
import shlex
from pathlib import Path, PurePath

import jinja2
import tomli_w

from foldline.jobs.exporting.builder import SAMPLER
from foldline.jobs.exporting.record import Record
from foldline.jobs.exporting.report import Verdict
from foldline.jobs.recipes.recipe import Recipe
from foldline.storage import atomic
from foldline.storage.privacy import without_places

# The torchvision that 0.3.3 needs cannot open video with the newest PyAV.
_LEROBOT = {"v3.0": ["lerobot[training]==0.6.1"], "v2.1": ["lerobot==0.3.3", "av<16"]}


def train_command(record: Record, root: str) -> list[str]:
    """Trains ACT on the dataset in `root`, and uploads nothing."""
    sampled = record.mix and not record.mix.copies
    return [*(["python", str(PurePath(root, SAMPLER))] if sampled else ["lerobot-train"]), *train_flags(root)]


def train_flags(root: str) -> list[str]:
    """That command's."""
    return [
        "--dataset.repo_id=local/foldline",
        f"--dataset.root={root}",
        "--dataset.video_backend=pyav",  # The default needs FFmpeg's libraries on the system.
        "--policy.type=act",
        "--policy.push_to_hub=false",
        "--wandb.enable=false",
    ]


def write_card(root: Path, record: Record, recipe: Recipe, verdict: Verdict | None) -> None:
    """Write `root/README.md`."""
    fields = without_places(
        recipe.model_dump(mode="json", exclude_none=True, exclude={"reference": {"fitted"}})
    )
    toml = tomli_w.dumps(fields)
    environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"text": _plain_text, "count": "{:,}".format, "share": "{:.1%}".format}
    card = environment.from_string(Path(__file__).with_name("card.md").read_text(encoding="utf-8")).render(
        record=record,
        mix=record.mix,
        verdict=verdict,
        recipe=fields,
        toml=toml,
        fence="`" * max([3, *(len(run) + 1 for run in re.findall("`+", toml))]),
        lerobot=shlex.join(_LEROBOT[record.version]),
        command=shlex.join([*train_command(record, "."), "--output_dir=../outputs/act"]).replace(
            " --", " \\\n  --"
        ),
    )
    atomic.write_text(root / "README.md", card.rstrip() + "\n")


def _plain_text(text: str) -> str:
    """Names from a user's files stay text: they cannot open a tag, a link or a new block."""
    return re.sub(r"[\\`*<\[|&]|(?<!\w)_|_(?!\w)|^[#>+-]", r"\\\g<0>", " ".join(without_places(text).split()))
