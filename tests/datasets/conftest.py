import shutil

import pytest

from tests.factories import make_v2_dataset


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    make_v2_dataset(folder := tmp_path_factory.mktemp("pristine") / "v2")
    return folder


@pytest.fixture
def root(tmp_path, pristine):
    """A v2 dataset to spoil."""
    return shutil.copytree(pristine, tmp_path / "v2")
