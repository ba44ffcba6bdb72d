from dataclasses import replace

import numpy as np
import pytest

from foldline.datasets import Dataset, estimate_lag, open_dataset
from tests.factories import make_episode, make_schema

SCHEMA = make_schema(fps=30, cameras={})


def swing(time):
    return np.sin(np.outer(time, [1.1, 1.9, 0.7]) + 1).astype(np.float32)


def dataset(late, *, rate=30, length=200, action=lambda values: values, schema=SCHEMA):
    time = np.arange(length) / rate
    episodes = [
        make_episode(
            n, schema=SCHEMA, time=time, state=swing(time + n - late), action=action(swing(time + n))
        )
        for n in range(3)
    ]
    return Dataset(version="v3.0", schema=schema, episodes=episodes, lengths=(length,) * 3)


@pytest.mark.parametrize("action", [lambda values: values, lambda values: 57.3 * values + 100])
def test_a_lag_between_frames_is_found_on_the_recorded_clock_in_any_units(action):
    lag, sentence = estimate_lag(dataset(0.14, rate=25, action=action))
    assert (lag.seconds, lag.frames) == pytest.approx((0.14, 3.5), rel=0.04)
    assert not lag.copied and "trails the action by 0.14" in sentence


def test_columns_are_paired_by_name():
    schema = replace(SCHEMA, action_names=SCHEMA.state_names[::-1])
    lag, _ = estimate_lag(dataset(0.1, action=lambda values: values[:, ::-1], schema=schema))
    assert lag.frames == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize(
    ("made", "said"),
    [
        (lambda: dataset(0.1, action=lambda values: -np.gradient(values, axis=0)), "not joint targets"),
        (lambda: dataset(0.1, action=np.zeros_like), "too still"),
        (lambda: dataset(0.1, length=20), "too short"),
        (lambda: dataset(1.0), "within 0.6 s"),
        (lambda: dataset(0.1, schema=replace(SCHEMA, action_names=("dx", "dy"))), "not the state's"),
    ],
)
def test_no_lag_is_given_where_the_data_shows_none(made, said):
    lag, sentence = estimate_lag(made())
    assert lag is None and said in sentence


def test_real_arms_that_were_guided_by_hand_are_told_from_real_servos(shared):
    guided, sentence = estimate_lag(open_dataset(shared("data/so101_cloth_fold"), videos=False))
    assert (guided.frames, guided.copied, guided.seconds) == (1, True, pytest.approx(1 / 18.6, rel=0.02))
    assert "does not show how the servos lag" in sentence

    driven, _ = estimate_lag(open_dataset(shared("data/lerobot_samples/v30_so101_no_video"), videos=False))
    assert not driven.copied and driven.frames == pytest.approx(4, abs=0.5)
