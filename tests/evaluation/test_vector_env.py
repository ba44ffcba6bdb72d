import gymnasium
import numpy as np
import pytest

from foldline.errors import BadInput
from foldline.evaluation.envs import TaskEnv, TaskVectorEnv

SMALL = ["fps=10", "cloth.vertices=13", "cameras={top = {height = 48, width = 64}}"]
STATE = "observation.state"


@pytest.fixture(scope="module")
def envs():
    envs = gymnasium.make_vec("foldline/fold_towel-v0", 2, changes=SMALL, seconds=0.3)
    yield envs
    envs.close()


def test_each_world_behaves_as_one_environment_does_and_is_reset_after_its_end(envs):
    assert isinstance(envs, TaskVectorEnv)
    with TaskEnv("fold_towel", changes=SMALL, seconds=0.3) as single:
        (observations, infos), (expected, info) = envs.reset(seed=4), single.reset(seed=5)
        assert infos["task"][1] == info["task"] and not np.allclose(*observations[STATE])
        for step in range(3):
            actions = observations[STATE] + 0.05
            observations, _, terminated, truncated, infos = envs.step(actions)
            expected, *_, info = single.step(actions[1])
            assert truncated.tolist() == [step == 2] * 2 and not terminated.any()
            assert observations in envs.observation_space and infos["reason"][1] == info["reason"]
            np.testing.assert_equal({key: rows[1] for key, rows in observations.items()}, expected)

        observations, rewards, _, truncated, _ = envs.step(actions)
        np.testing.assert_equal({key: rows[1] for key, rows in observations.items()}, single.reset()[0])
        assert not rewards.any() and not truncated.any()


def test_a_bad_action_moves_no_world(envs):
    actions = envs.reset(seed=[1, 2])[0][STATE]
    actions[1, 0] = np.nan
    for bad, said in ((actions, "finite joint targets"), (actions[0], "have the shape")):
        with pytest.raises(BadInput, match=said):
            envs.step(bad)
    assert [len(env.rollout().state) for env in envs.envs] == [1, 1]


@pytest.mark.parametrize(
    ("given", "said"), [({"num_envs": 0}, "num_envs is 0"), ({"device": "gpu"}, "unknown device")]
)
def test_a_bad_setting_is_named(given, said):
    with pytest.raises(BadInput, match=said):
        TaskVectorEnv("fold_towel", **given)


def test_seeds_may_be_an_array_and_a_closed_batch_must_be_reset(envs):
    first = envs.reset(seed=np.array([3, 4]))[0][STATE]
    assert np.array_equal(first, envs.reset(seed=3)[0][STATE])
    envs.close_extras()
    with pytest.raises(gymnasium.error.ResetNeeded):
        envs.step(first)


def test_a_forked_process_and_a_second_device_are_refused_and_do_not_hang(envs, monkeypatch):
    with pytest.raises(BadInput, match="already uses the device cpu"):
        TaskVectorEnv("fold_towel", changes=SMALL, device="vulkan")
    monkeypatch.setattr("os.getpid", lambda: -1)
    with pytest.raises(BadInput, match="spawn"):
        TaskEnv("fold_towel", changes=SMALL).reset()
