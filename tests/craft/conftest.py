import pytest

from foldline import craft
from tests.craft.scenes import DARK_REFERENCE, footage


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The folder of a model of a bright camera, a dark one and one with no video, and how training went."""
    folder = tmp_path_factory.mktemp("craft") / "model"
    videos = {"top": footage(), "dark": footage(DARK_REFERENCE), "unplugged": []}
    settings = craft.CraftSettings(train_steps=250, resolution=32)
    return folder, craft.train(videos, settings, folder, seed=0, threads=1)


@pytest.fixture(scope="session")
def restyler(trained):
    return craft.Restyler.load(trained[0])
