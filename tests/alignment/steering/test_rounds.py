import numpy as np
import pytest

from foldline.alignment.steering.rounds import score, steer
from foldline.errors import FellShort
from tests.alignment.steering.toy_world import NAMES, SPACE, ToyWorld, setting

HIDDEN = setting(pattern=("print",), x=(1.5, 2.2), size=(0.3, 0.6), pace=(-0.5, 1.8), delay=(0.5, 0.7))


def spans(steered):
    return dict(zip(NAMES, steered.steps[steered.chosen].setting.spans.tolist(), strict=True))


def towards_hidden(seed):
    world = ToyWorld(seed)
    real = world.episodes(HIDDEN, 20)
    return world, real, steer(SPACE, real, world, rounds=2, rollouts=60)


@pytest.fixture(scope="module")
def found():
    return towards_hidden(100)


def test_hidden_ranges_are_found_from_twenty_unpaired_episodes(found):
    ranges = spans(found[2])
    assert ranges["x"] == pytest.approx([1.5, 2.2], abs=0.2)
    assert ranges["pace"] == pytest.approx([-0.5, 1.8], abs=0.5)
    assert ranges["delay"] == pytest.approx([0.5, 0.7], abs=0.12)
    assert found[2].steps[-1].setting.options == (("print",),)


def test_a_range_that_shows_in_no_descriptor_is_left_exactly_as_it_was(found):
    assert spans(found[2])["idle"] == [0, 1]
    assert found[2].shown_by["idle"] == []
    assert [descriptor.name for descriptor in found[2].shown_by["delay"]] == ["lag"]


def test_over_three_seeds_fresh_episodes_are_nearer_and_covered_with_precision(found):
    figures = []
    for world, real, steered in (found, towards_hidden(101), towards_hidden(102)):
        settings = SPACE.start, steered.steps[steered.chosen].setting, HIDDEN
        before, after, fresh = (world.episodes(each, 200) for each in settings)
        scores = score(before, after, real, fresh)
        assert {"motion", "grasps", "timing", "appearance"} < scores.keys()
        first, last = scores["all"].before, scores["all"].after
        figures.append((1 - last.distance / first.distance, last.coverage, last.precision))
    assert (np.mean(figures, axis=0) >= (0.7, 0.75, 0.75)).all()


def test_every_proposal_is_run_exactly_as_it_stands(found):
    world, _, steered = found
    for number, step in enumerate(steered.steps):
        assert all(asked is step.setting for asked in world.asked[f"round {number}"])


def test_a_recipe_that_already_matches_is_not_touched_and_costs_one_batch():
    world = ToyWorld(1)
    steered = steer(SPACE, world.episodes(SPACE.start, 20), world, rounds=3, rollouts=60)
    assert (steered.chosen, list(world.asked)) == (0, ["round 0"])
    assert "No difference was detected" in steered.note


def test_a_far_goal_is_approached_only_as_far_as_rollouts_have_gone():
    world = ToyWorld(2)
    steered = steer(SPACE, world.episodes(setting(x=(7, 8)), 20), world, rounds=1, rollouts=60)
    furthest = max(asked.spans[0, 1] for asked in world.asked["round 1 exploring"])
    assert 1.5 < spans(steered)["x"][1] <= furthest < 3
    assert "x" in steered.steps[1].round.abstained


def test_it_does_not_follow_the_reference_to_where_attempts_fail():
    real = ToyWorld(3).episodes(setting(x=(1.6, 2.2), y=(0.8, 1.5)), 20)
    world = ToyWorld(3, fails=lambda draws: draws["x"] > 1.1)
    steered = steer(SPACE, real, world, rounds=2, rollouts=60)
    assert steered.steps[steered.chosen].round.accepted >= 30
    assert np.mean(spans(steered)["x"]) < 1.2 and spans(steered)["y"][0] == pytest.approx(0.8, abs=0.2)


def test_a_recipe_that_hardly_ever_succeeds_is_refused():
    real, world = ToyWorld(4).episodes(HIDDEN, 20), ToyWorld(4, fails=lambda draws: draws["x"] > 0.03)
    with pytest.raises(FellShort, match="of 40 attempts succeeded"):
        steer(SPACE, real, world, rounds=1, rollouts=40)


def test_episodes_that_lack_some_descriptors_still_steer():
    world = ToyWorld(5)
    real = world.episodes(setting(x=(0.8, 1.6)), 20)
    values = np.where(np.random.default_rng(0).random(real.values.shape) < 0.2, np.nan, real.values)
    values[:, real.names.index("lag")] = np.nan
    patchy = type(real)(episodes=real.episodes, groups=real.groups, columns=real.columns, values=values)
    ranges = spans(steer(SPACE, patchy, world, rounds=1, rollouts=60))
    assert ranges["x"] == pytest.approx([0.8, 1.6], abs=0.3)
    assert ranges["delay"] == [0, 0]
