from pathlib import Path

import pytest

from foldline.storage import atomic
from tests.folders import flat_contents


def test_a_folder_comes_back_if_its_replacement_is_stopped_at_the_last_step(tmp_path, monkeypatch):
    (folder := tmp_path / "model").mkdir()
    (folder / "weights").write_bytes(b"old")

    def interrupted(source, target, rename=Path.rename):
        if source == scratch:
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt), atomic.new_folder(folder) as scratch:
        (scratch / "weights").write_bytes(b"new")
    assert list(tmp_path.iterdir()) == [folder] and flat_contents(folder) == {"weights": b"old"}
