import shutil
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[3] / "examples/rigs"


@pytest.fixture(scope="session")
def stick_file():
    return EXAMPLES / "stick.toml"


@pytest.fixture
def stick(tmp_path):
    """Copy the URDF example, with lines added to its rig file and `(old, new)` swaps in either file."""

    def copy(lines="", *swaps):
        shutil.copytree(EXAMPLES / "stick", tmp_path / "stick", dirs_exist_ok=True)
        rig, urdf = tmp_path / "mine.toml", tmp_path / "stick/urdf/stick.urdf"
        texts = [(EXAMPLES / "stick.toml").read_text() + lines, urdf.read_text()]
        for old, new in swaps:
            assert any(old in text for text in texts)
            texts = [text.replace(old, new) for text in texts]
        rig.write_text(texts[0])
        urdf.write_text(texts[1])
        return rig

    return copy


@pytest.fixture(scope="session")
def published_rig(shared, tmp_path_factory):
    """An example rig file, pointed at the published model where that lies."""
    folder = tmp_path_factory.mktemp("rigs")

    def write(name):
        model = shared("robots") / {"so101": "so101/so101_new_calib.xml", "viperx": "aloha/aloha.xml"}[name]
        lines = (EXAMPLES / f"{name}.toml").read_text().splitlines()
        path = folder / f"{name}.toml"
        path.write_text("\n".join(f"arm = '{model}'" if line.startswith("arm =") else line for line in lines))
        return path

    return write
