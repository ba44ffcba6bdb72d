import sys

import numpy as np
import pytest

from foldline.errors import BadInput
from foldline.evaluation.envs import TaskEnv
from foldline.evaluation.lerobot_actor import find_checkpoint, lerobot_actor
from foldline.evaluation.play import play
from scripts.exports.lerobot_process import train_as_the_card_says


def test_an_act_checkpoint_steps_in_the_environment_of_the_run_that_it_learned_from(
    finished_run, lerobot_python, tmp_path
):
    flags = f"--save_checkpoint=true --output_dir={tmp_path / 'act'}"
    train_as_the_card_says(lerobot_python, finished_run.folder / "dataset", tmp_path, flags)
    checkpoint = find_checkpoint(tmp_path / "act")
    with (
        TaskEnv(finished_run.folder, seconds=1.2) as env,
        lerobot_actor(checkpoint, lerobot_python, env) as act,
    ):
        assert act.shapes["observation.images.cam_high"] == (3, 48, 64)
        assert play(env, act, seed=0) is not None
        rollout, observation = env.rollout(), env.reset(seed=0)[0]

        def first_action(observation):
            act.begin("Fold it.")
            return act(observation)

        dark = observation | {"observation.images.cam_high": 0 * observation["observation.images.cam_high"]}
        assert np.array_equal(first_action(observation), first_action(observation))
        assert not np.array_equal(first_action(observation), first_action(dark))
    # Its chunk is 8 actions. Barely trained, it sends about the dataset's mean, which is far from the start.
    assert len(rollout.state) > 8 and np.abs(rollout.state[-1] - rollout.state[0]).max() > 0.2

    for python, words in ((sys.executable, "No module named 'lerobot'"), (tmp_path / "none", "--python")):
        with pytest.raises(BadInput, match=words), lerobot_actor(checkpoint, python, env):
            pass
