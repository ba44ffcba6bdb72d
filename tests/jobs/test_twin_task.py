"""What `init` makes of its replays' verdicts, and of an object that is unlike the others."""

import pytest

from foldline.jobs.twin_fit import Fitted, choose_task
from foldline.real2sim.twin.shapes import is_another
from foldline.sim1.tabletop import Tabletop

FAILED = {"0": {"fold_towel": "crumpled", "flatten_towel": "not_flat"}}
FLATTENED = {"0": {"fold_towel": "not_folded", "flatten_towel": "success"}}


@pytest.mark.parametrize(
    ("verdicts", "held", "arms", "task", "grasps"),
    [
        (FAILED, {}, 2, "fold_towel", "task"),
        (FAILED | {"1": {"fold_towel": "success"}}, {}, 2, "fold_towel", None),
        (FLATTENED, {}, 2, "flatten_towel", None),
        (FLATTENED, {"task": "fold_towel"}, 2, "flatten_towel", "task"),
        (FAILED, {"motion.demos.grasps": "twin"}, 2, "fold_towel", None),
        (FAILED, {"task": "mine.py"}, 2, "fold_towel", None),
        (FAILED, {}, 1, "fold_towel", None),
        ({}, {}, 2, "fold_towel", None),
    ],
)
def test_the_twins_grasps_are_given_up_only_if_they_never_pass(verdicts, held, arms, task, grasps):
    choose_task(fitted := Fitted(), verdicts, "fold_towel", held, arms)

    assert (fitted.values["task"], fitted.values.get("motion.demos.grasps")) == (task, grasps)
    assert any("motion.demos.grasps" in check for check in fitted.checks) == bool(grasps)


@pytest.mark.parametrize(
    ("width", "length", "size", "another"),
    [
        (0.37, 0.31, (0.36, 0.32), False),
        (0.2, 0.4, (0.4, 0.2), False),
        (0.44, 0.32, (0.36, 0.32), True),
        (0.44, 0.61, None, False),
    ],
)
def test_a_towel_is_another_if_a_side_differs_whichever_way_it_lies(width, length, size, another):
    assert is_another(Tabletop(width=width, length=length), size) is another
