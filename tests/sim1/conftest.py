import pytest

from foldline.sim1.mpm.solver import ClothSolver


@pytest.fixture(scope="session")
def solver():
    """One for all the tests, because each solver compiles its own kernels. Most tests use only world 0."""
    return ClothSolver(1024, worlds=2)
