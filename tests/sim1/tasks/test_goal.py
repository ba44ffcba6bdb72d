"""Goals that are learnt from shapes, which are drawn here without physics."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.errors import BadInput
from foldline.sim1.disturbance import Disturbance
from foldline.sim1.objects.material import RopeMaterial
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.tasks import load_task
from foldline.sim1.tasks.goal import Demonstrated, Outcome, buried_in, learn_goals, spread_places

TOWEL = Tabletop(width=0.3, length=0.26, vertices=21)


def folded(towel, crease=0.5, axis=1, shift=(0, 0)):
    """What lies before this share of one side is laid over the rest."""
    flat = towel.local(towel.positions())
    over = (line := (crease - 0.5) * towel.size[axis]) - flat[:, axis]
    flat[:, axis], flat[:, 2] = line + np.abs(over), 0.001 + 0.005 * (over > 0)
    return towel.from_local(flat + np.append(shift, 0))


def taught(*ends, towel=TOWEL):
    places = spread_places(towel)
    start = Outcome.of(towel, towel.positions(), places)
    goals = learn_goals([start] * len(ends), [Outcome.of(towel, end, places) for end in ends])
    task = goals and Demonstrated(shape=towel.shape, places=places.tolist(), goals=[g for g, _ in goals])
    return task, [members for _, members in goals]


HALVES = taught(*(folded(TOWEL, crease) for crease in (0.49, 0.5, 0.51)))[0]


@given(st.floats(0.2, 0.5), st.floats(0.2, 0.5), st.floats(-45, 45), st.floats(-0.3, 0.3))
@settings(max_examples=10, deadline=None)
def test_a_goal_holds_for_a_towel_of_any_size_anywhere(width, length, yaw, x):
    towel = Tabletop(width=width, length=length, yaw_deg=yaw, x=x, vertices=31)
    assert HALVES.judge_shape(towel, folded(towel)) is None
    assert HALVES.judge_shape(towel, towel.positions()) == "wrong_shape"


def test_another_fold_a_heap_and_a_fold_that_is_dragged_away_all_fail():
    assert HALVES.judge_shape(TOWEL, folded(TOWEL, 0.35)) == "wrong_shape"
    assert HALVES.judge_shape(TOWEL, folded(TOWEL, axis=0)) == "wrong_shape"
    assert HALVES.judge_shape(TOWEL, folded(TOWEL) * (0.7, 1, 1)) == "crumpled"
    assert HALVES.judge_shape(TOWEL, folded(TOWEL, shift=(0.12, 0))) == "wrong_place"


def test_the_tolerance_follows_the_demonstrations_spread_but_never_lets_half_the_task_pass():
    loose = taught(*(folded(TOWEL, crease) for crease in (0.45, 0.47, 0.5, 0.53, 0.55)))[0]
    assert HALVES.judge_shape(TOWEL, folded(TOWEL, 0.43)) and not loose.judge_shape(
        TOWEL, folded(TOWEL, 0.43)
    )
    assert loose.judge_shape(TOWEL, folded(TOWEL, 0.25))


def test_an_odd_ending_and_an_untouched_one_teach_nothing_and_two_shared_endings_both_count():
    half, sideways = folded(TOWEL), folded(TOWEL, axis=0)
    assert taught(half, sideways, half, TOWEL.positions(), half)[1] == [[0, 2, 4]]
    task, members = taught(half, sideways, half, sideways)
    assert sorted(members) == [[0, 2], [1, 3]] and not task.judge_shape(TOWEL, sideways)
    assert not taught(TOWEL.positions())[0]


def test_where_only_the_place_changes_the_place_is_the_goal():
    task = taught(TOWEL.positions() + np.array([0.1, 0, 0]))[0]
    verdicts = [
        task.judge_shape(TOWEL, TOWEL.positions() + np.array([x, 0, 0])) for x in (0, 0.04, 0.09, -0.1)
    ]
    assert verdicts == ["wrong_place", "wrong_place", None, "wrong_place"]
    nudged = TOWEL.model_copy(update={"disturbance": Disturbance(kind="nudged_object", shift=(0, 0.08, 0))})
    assert task.judge_shape(nudged, TOWEL.positions() + np.array([0.1, 0.08, 0])) is None


def test_a_task_file_is_data_and_a_damaged_one_is_refused():
    task = load_task("a.json", HALVES.model_dump_json())
    assert task.script is None and task.judge_shape(TOWEL, folded(TOWEL)) is None
    for text in ("{", HALVES.model_copy(update={"places": HALVES.places[1:]}).model_dump_json()):
        with pytest.raises(BadInput, match=r"a\.json: .*foldline init"):
            load_task("a.json", text)


def pleated(first, second):
    """The near edge stays on top. The cloth turns under at one share of its length, and back at another."""
    flat = TOWEL.local(TOWEL.positions())
    along = flat[:, 1] / TOWEL.length + 0.5
    ends = np.interp(along, (0, first, second, 1), (0, first, 2 * first - second, 1 + 2 * (first - second)))
    flat[:, 1], flat[:, 2] = (ends - 0.5) * TOWEL.length, 0.011 - 0.005 * np.digitize(along, (first, second))
    return TOWEL.from_local(flat)


def test_layers_that_end_out_of_sight_in_no_one_place_need_only_lie_under_the_top_one():
    shapes = [pleated(0.34, 0.67), pleated(0.4, 0.8), pleated(0.48, 0.99), pleated(0.44, 0.86)]
    places = spread_places(TOWEL)
    starts, ends = (
        [Outcome.of(TOWEL, shape, places) for shape in each] for each in ([TOWEL.positions()] * 4, shapes)
    )
    assert len(taught(*shapes)[1][0]) < 4
    ((goal, members),) = learn_goals(starts, ends, buried := buried_in(ends))
    assert len(members) == 4 and (places[buried, 1] > 0.3).all() and len(buried) > 20

    task = Demonstrated(shape="towel", places=places.tolist(), goals=[goal])
    assert task.judge_shape(TOWEL, pleated(0.37, 0.72)) is None
    for spoiled in (TOWEL.positions(), pleated(0.34, 0.5), pleated(0.7, 0.99), folded(TOWEL)):
        assert task.judge_shape(TOWEL, spoiled)


@pytest.mark.parametrize(("hooks", "bow", "verdict"), [(0.05, 0, None), (0, 0.15, "wrong_shape")])
def test_a_straight_rope_reaches_a_goal_whose_replays_only_hook_its_ends(hooks, bow, verdict):
    rope = Tabletop(shape="rope", material=RopeMaterial(), width=0.4, waves=(0.9, 0.6), vertices=41)
    places, along = spread_places(rope), np.linspace(-1, 1, 41)
    straight = np.column_stack([0.2 * along, 0 * along, np.full(41, 0.004)])
    shown = straight + np.outer(0.4 * (hooks * along**15 + bow * along**2), (0, 1, 0))
    start, end = (Outcome.of(rope, one, places) for one in (rope.positions(), shown))
    ((goal, _),) = learn_goals([start] * 3, [end] * 3)
    task = Demonstrated(shape="rope", places=places.tolist(), goals=(goal,))
    assert task.judge_shape(rope, straight) == verdict
    assert task.judge_shape(rope, rope.positions()) == "wrong_shape"
