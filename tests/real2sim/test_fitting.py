import numpy as np
import pytest

from foldline.parameters import Parameter
from foldline.real2sim.materials.search import TOLERANCE, Unknown, fit

UNKNOWNS = [
    Unknown(
        parameter=Parameter(key="stiffness", span=(1e-6, 1e-6), limits=(1e-6, 1), scaling=True),
        usual=1e-6,
        step=2,
    ),
    Unknown(parameter=Parameter(key="offset", span=(0, 0), limits=(-5, 5)), usual=0, step=1),
    Unknown(
        parameter=Parameter(key="idle", span=(3, 3), limits=(0.01, 100), scaling=True), usual=0.5, step=2
    ),
]


def bowl(candidates, clips):
    """Least at a stiffness of 0.01 and an offset of 1.5. The idle parameter does nothing."""
    errors = [1 + np.log(c["stiffness"] / 0.01) ** 2 + (c["offset"] - 1.5) ** 2 for c in candidates]
    return np.outer(errors, np.ones(len(clips)))


@pytest.fixture(scope="module")
def found():
    return fit(UNKNOWNS, bowl, clips=5, generations=30, batch=2)


def test_the_least_is_found_from_decades_away(found):
    assert found.values["stiffness"] == pytest.approx(0.01, rel=0.02)
    assert found.values["offset"] == pytest.approx(1.5, abs=0.02)


def test_a_range_ends_where_the_error_has_risen_by_the_tolerance(found):
    reach = np.sqrt(TOLERANCE) * np.array([-1, 1])
    assert found.ranges["offset"] == pytest.approx(1.5 + reach, abs=0.02)
    assert found.ranges["stiffness"] == pytest.approx(0.01 * np.exp(reach), rel=0.02)


def test_a_parameter_that_only_one_clip_objects_to_is_not_called_constrained():
    def fussy(candidates, clips):
        objection = np.outer([np.log(c["idle"] / 3) ** 2 for c in candidates], np.equal(clips, 0))
        return bowl(candidates, clips) + objection

    assert fit(UNKNOWNS, fussy, clips=5, generations=30, batch=5).unconstrained == ("idle",)


def test_what_the_clips_do_not_constrain_is_named_and_put_back(found):
    assert found.unconstrained == ("idle",)
    assert found.values["idle"] == 0.5
    assert "idle" not in found.ranges
