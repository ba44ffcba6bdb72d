import pytest

from scripts.physics.bench import Bench


@pytest.fixture(params=["mpm", "mesh"])
def either(solver, request):
    """A bench for each method."""
    return Bench(solver, request.param)
