"""A LeRobot checkpoint, answering over pipes. LeRobot's own Python runs this file, so it imports no Foldline.

Each message is an .npz archive after its length. Nothing is pickled.
"""

import io
import os
import sys
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

_LENGTH = 8  # Bytes


def send(pipe: IO[bytes], arrays: Mapping[str, Any]) -> None:
    """Write one message."""
    np.savez(buffer := io.BytesIO(), **arrays)
    pipe.write(buffer.tell().to_bytes(_LENGTH) + buffer.getvalue())
    pipe.flush()


def receive(pipe: IO[bytes]) -> dict[str, Any] | None:
    """The next message, or None once the other side has ended."""
    size = int.from_bytes(pipe.read(_LENGTH))
    return dict(np.load(io.BytesIO(pipe.read(size)), allow_pickle=False)) if size else None


def serve(checkpoint: str, requests: IO[bytes], answers: IO[bytes]) -> None:
    """Say what the policy reads. Then answer each observation with an action, and reset on a `task`."""
    import torch
    from lerobot.configs.policies import PreTrainedConfig
    from lerobot.policies.factory import get_policy_class, make_pre_post_processors

    config = PreTrainedConfig.from_pretrained(checkpoint)
    config.device = "cuda" if torch.cuda.is_available() else "cpu"
    if hasattr(config, "pretrained_backbone_weights"):  # They would be downloaded, only to be overwritten.
        config.pretrained_backbone_weights = None
    policy = get_policy_class(config.type).from_pretrained(checkpoint, config=config).eval()
    on_device = {"device_processor": {"device": config.device}}
    before, after = make_pre_post_processors(config, checkpoint, preprocessor_overrides=on_device)
    send(answers, {key: each.shape for key, each in (config.input_features | config.output_features).items()})
    task = ""
    while (message := receive(requests)) is not None:
        if "task" in message:
            task = str(message["task"])
            for each in (policy, before, after):
                each.reset()
            continue
        batch = {key: torch.from_numpy(value) for key, value in message.items()}
        batch = {key: (v.permute(2, 0, 1) / 255 if v.ndim == 3 else v)[None] for key, v in batch.items()}
        with torch.inference_mode():
            action = after(policy.select_action(before(batch | {"task": [task]})))
        send(answers, {"action": action[0].float().cpu().numpy()})


if __name__ == "__main__":
    with os.fdopen(os.dup(1), "wb") as own_output:
        os.dup2(2, 1)  # LeRobot prints.
        serve(sys.argv[1], sys.stdin.buffer, own_output)
