"""LeRobot in its own environment, offline and with nothing pushed."""

import json
import os
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# Two steps of a tiny ACT on the CPU, with no pretrained weights to download.
_BRIEFLY = (
    "--steps=2 --batch_size=2 --num_workers=0 --log_freq=1 --save_checkpoint=false --policy.device=cpu "
    "--policy.pretrained_backbone_weights=null --policy.chunk_size=8 --policy.n_action_steps=8 "
    "--policy.dim_model=32 --policy.n_heads=2 --policy.dim_feedforward=32 --policy.n_encoder_layers=1 "
    "--policy.n_vae_encoder_layers=1"
)


def _environment(python: str, scratch: Path) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "WANDB_MODE": "disabled"}
    path = f"{Path(python).absolute().parent}{os.pathsep}{kept['PATH']}"
    return kept | offline | {"HF_HOME": str(scratch / "hf"), "OMP_NUM_THREADS": "1", "PATH": path}


@contextmanager
def lerobot(python: str, scratch: Path) -> Iterator[Callable[..., Any]]:
    """Yield a function that calls one of `in_lerobot.py`'s. LeRobot is slow to start, so it starts once."""
    command, log = [python, str(Path(__file__).with_name("in_lerobot.py"))], scratch / "lerobot.log"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        log.open("a") as errors,
        subprocess.Popen(command, env=_environment(python, scratch), stderr=errors, **pipes) as process,
    ):

        def call(name: str, **arguments: Any) -> Any:
            print(json.dumps({"call": name, **arguments}, default=str), file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline() or json.dumps({"error": log.read_text()[-3000:]}))
            if "error" in answer:
                raise RuntimeError(answer["error"])
            return answer["result"]

        yield call


def train_as_the_card_says(
    python: str, dataset: Path, scratch: Path, more: str = ""
) -> tuple[list[float], str]:
    """Run the card's own command for two steps, with `more` flags. Gives the losses, and all it printed."""
    command = re.search(r"```sh\n(.*?)\n```", (dataset / "README.md").read_text(encoding="utf-8"), re.DOTALL)[
        1
    ]
    run = subprocess.run(
        ["sh", "-c", f"{command} {_BRIEFLY} {more}"],
        cwd=dataset,
        env=_environment(python, scratch),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if run.returncode:
        raise RuntimeError(run.stdout[-3000:])
    return [float(loss) for loss in re.findall(r"step:\d+ .*? loss:(\S+)", run.stdout)], run.stdout
