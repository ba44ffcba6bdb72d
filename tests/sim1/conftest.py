import pytest

from foldline.sim1.mpm.solver import shared_solver
from scripts.physics.bench import Bench


@pytest.fixture(scope="session")
def solver():
    """One for all the tests, because each solver compiles its own kernels. Most tests use only world 0."""
    return shared_solver(1024, 2)


@pytest.fixture
def bench(solver):
    return Bench(solver)


@pytest.fixture(params=["mpm", "mesh"])
def either(solver, request):
    """A bench for each method."""
    return Bench(solver, request.param)
