import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.evaluation.comparing.figures import envelope_test
from foldline.evaluation.comparing.folder import Trial
from foldline.evaluation.comparing.intervals import difference, rate, worth
from foldline.evaluation.comparing.record import Interval
from scripts.pool_evaluations import paired_gain

verdicts = st.lists(
    st.lists(st.sampled_from([None, "missed_grasp", "crossed"]), max_size=30), min_size=1, max_size=4
).filter(any)


def seeds(*won, of=30):
    return [[None] * count + ["missed_grasp"] * (of - count) for count in won]


def exactly(value):
    return Interval(value=value, low=value, high=value)


@given(verdicts, verdicts)
def test_intervals_hold_their_value_and_a_difference_is_antisymmetric(first, second):
    a, b = rate(first), rate(second)
    assert 0 <= a.low <= a.value <= a.high <= 1 and a.low < a.high
    assert a.succeeded + sum(a.failures.values()) == a.tried == sum(map(len, first))
    there, back = difference(a, b), difference(b, a)
    assert (there.value, there.low, there.high) == pytest.approx((-back.value, -back.high, -back.low))
    assert -1 <= there.low <= there.value <= there.high <= 1


def test_no_failure_in_90_is_not_called_certain():
    assert rate(seeds(30, 30, 30)).low == pytest.approx(0.025 ** (1 / 90))


def test_seeds_that_disagree_widen_the_interval():
    alike, apart = rate(seeds(15, 15, 15)), rate(seeds(3, 15, 27))
    assert alike.value == apart.value and apart.high - apart.low > 2 * (alike.high - alike.low)
    assert apart.by_seed == (0.1, 0.5, 0.9)


def test_the_interval_covers_the_mean_when_seeds_vary_a_little():
    rng = np.random.default_rng(0)
    found = [rate(seeds(*rng.binomial(30, rng.beta(28, 12, 3)))) for _ in range(300)]
    assert np.mean([each.low <= 0.7 <= each.high for each in found]) > 0.92


def test_worth_is_where_the_curve_meets_the_demonstrations():
    curve = [exactly(share) for share in (0.1, 0.5, 0.9)]
    assert worth([10, 40, 160], curve, exactly(0.3), 10).value == pytest.approx(2)
    unsure = worth([10, 40, 160], curve, Interval(value=0.5, low=0.3, high=0.95), 10)
    assert (unsure.low, unsure.value, unsure.high) == (pytest.approx(2), pytest.approx(4), None)
    for level, words in ((0.05, "1 or fewer"), (0.95, "over 16"), (0, "never succeed")):
        beyond = worth([10, 40, 160], curve, exactly(level), 10)
        assert beyond.value is None and words in beyond.sentence


def test_the_envelope_sorts_rollouts_by_their_start_alone():
    rng, grid = np.random.default_rng(0), np.insert(np.indices((3, 3)).reshape(2, -1).T * 0.15, 2, 0, axis=1)

    def towel(x=0.0):
        return grid * rng.uniform(0.9, 1.1, 3) + rng.uniform(-0.03, 0.03, 3) * (1, 1, 0) + (x, 0, 0)

    def trials(x, reason):
        return [[Trial(reason=reason, seconds=1, start=towel(x).tolist()) for _ in range(40)]]

    trained_on = [towel() for _ in range(200)]
    found = envelope_test(
        trained_on, {"inside": trials(0, None), "beyond": trials(0.2, "missed_grasp")}, 0.05
    )
    assert (
        found.inside.value == 1
        and found.inside.tried >= 34
        and found.outside.failures == {"missed_grasp": 40}
    )
    assert envelope_test(trained_on[:10], {"inside": trials(0, None)}, 0.05) is None


def test_a_gain_that_every_world_shows_is_seen_however_much_the_worlds_differ():
    of, over = seeds(30, 60, 95, of=100), seeds(10, 41, 74, of=100)
    gain = paired_gain(of, over)
    assert gain.value == pytest.approx(0.2) and difference(rate(of), rate(over)).low < 0 < gain.low


def test_a_gain_has_the_doubt_of_worlds_that_disagree_and_of_few_rollouts():
    assert paired_gain(seeds(900, 500, 510, of=1000), seeds(500, 500, 500, of=1000)).low < 0
    alike = paired_gain(seeds(30, 30, 30), seeds(30, 30, 30))
    assert (alike.low, alike.high) == pytest.approx((-0.04, 0.04), abs=0.001)
