import pytest

from foldline.errors import BadInput
from foldline.evaluation.lerobot_actor import lerobot_actor
from foldline.evaluation.lerobot_training import ActTrainer


def test_lerobots_process_is_kept_off_the_hub(tmp_path, monkeypatch):
    for name in ("HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY"):
        monkeypatch.delenv(name, raising=False)
    python = tmp_path / "python"
    python.write_text(
        '#!/bin/sh\necho "offline=$HF_HUB_OFFLINE quiet=$HF_HUB_DISABLE_TELEMETRY" >&2\nexit 1\n'
    )
    python.chmod(0o755)
    with pytest.raises(BadInput, match="offline=1 quiet=1"):
        ActTrainer(python=python, steps=1).check()
    with pytest.raises(BadInput, match="offline=1 quiet=1"), lerobot_actor(tmp_path, python, env=None):
        pass
