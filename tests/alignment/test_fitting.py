import numpy as np
import pytest

from foldline.alignment.fitting import TOLERANCE, Parameter, fit

PARAMETERS = [
    Parameter(name="stiffness", low=1e-6, high=1, start=1e-6, usual=1e-6, step=2),
    Parameter(name="offset", low=-5, high=5, start=0, usual=0, step=1, scaling=False),
    Parameter(name="idle", low=0.01, high=100, start=3, usual=0.5, step=2),
]


def bowl(candidates, clips):
    """Least at a stiffness of 0.01 and an offset of 1.5. The idle parameter does nothing."""
    errors = [1 + np.log(c["stiffness"] / 0.01) ** 2 + (c["offset"] - 1.5) ** 2 for c in candidates]
    return np.outer(errors, np.ones(len(clips)))


@pytest.fixture(scope="module")
def found():
    return fit(PARAMETERS, bowl, clips=5, generations=30, batch=2)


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

    assert fit(PARAMETERS, fussy, clips=5, generations=30, batch=5).unconstrained == ("idle",)


def test_what_the_clips_do_not_constrain_is_named_and_put_back(found):
    assert found.unconstrained == ("idle",)
    assert found.values["idle"] == 0.5
    assert "idle" not in found.ranges
