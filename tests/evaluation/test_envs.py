import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from foldline.errors import BadInput
from foldline.evaluation.envs import TaskEnv
from foldline.jobs.attempts.render import render_episode
from foldline.jobs.attempts.simulate import run_attempts
from foldline.sim1.mpm import solver
from foldline.sim1.tasks import task_names
from tests.docs.manual import run_python

pytestmark = pytest.mark.xdist_group("solver")

SMALL = ["fps=10", "cloth.vertices=13", "rope.vertices=25", "cameras={top = {height = 24, width = 32}}"]
FAULTS = [
    "sensors={command_delay = 0.1, backlash_deg = 0.3, encoder_noise_deg = 0.1}",
    "sensors.encoder_offset_deg=[-2, 2]",
    "sensors.keypoints={noise = 0.002, lost = 0.1, latency = 0.2}",
    "sensors.camera={latency = 0.2, noise = 5}",
]
STATE, TOP = "observation.state", "observation.images.top"


@pytest.mark.parametrize("task", task_names())
def test_each_task_passes_gymnasiums_checker(task):
    env = gymnasium.make(f"foldline.evaluation.envs:foldline/{task}-v0", changes=[*SMALL, *FAULTS]).unwrapped
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        check_env(env, skip_render_check=task != "straighten_rope")  # It compiles a second solver.
    env.close()
    # Actions are in the dataset's units, so that a policy trained on an export needs no wrapper.
    assert [w for w in said if "gymnasium" in w.filename and "normalized" not in str(w.message)] == []


def test_an_environment_with_no_cameras_passes_the_checker():
    changes = [*SMALL, "cameras={}"]
    with gymnasium.make("foldline.evaluation.envs:foldline/straighten_rope-v0", changes=changes) as env:
        check_env(env.unwrapped)
        assert env.unwrapped.metadata["render_modes"] == []


def test_one_change_needs_no_list():
    assert TaskEnv("fold_towel", changes="fps=12").metadata["render_fps"] == 12


@pytest.mark.parametrize("rig", ["aloha", "so101"])
def test_an_exported_episodes_actions_give_back_its_observations_and_succeed(rig, tmp_path):
    changes = [*SMALL, *FAULTS, f"rig={rig}", "export.keypoints=true"]
    with TaskEnv("fold_towel", changes=changes) as env:
        ((plan, rejected, rollout),) = run_attempts(env.job, [1])
        episode = render_episode(env.job, plan, rollout, tmp_path)
        seen, rewards = [env.reset(options={"attempt": 1})[0]], []
        for action in episode.action:
            observation, reward, terminated, truncated, info = env.step(action)
            seen, rewards = [*seen, observation], [*rewards, reward]
            if terminated or truncated:
                break
    assert (
        rejected is None and terminated and info["is_success"] and rewards == [0] * (len(rewards) - 1) + [1]
    )
    assert all(each in env.observation_space for each in seen) and len(seen) > 0.8 * len(episode)
    rows = slice(min(len(seen), len(episode)))
    states, points, shown, pictures = (
        np.array([each[key] for each in seen[rows]]) for key in (STATE, "keypoints", "keypoints_seen", TOP)
    )
    exported = episode.side["object.points"][rows]
    assert np.allclose(states, episode.state[rows], atol=0.02 * np.ptp(episode.state))
    assert (shown == np.isfinite(exported[..., 0])).mean() > 0.99 and 0.5 < shown.mean() < 0.9
    assert np.nanmedian(np.abs(points - exported)) < 1e-4
    assert np.abs(pictures.astype(int) - episode.videos[TOP].read()[rows]).mean() < 12  # The codec's loss


def test_no_two_open_environments_share_a_solver(monkeypatch):
    numbers, first = [], solver._solver_for

    def counting(vertices, worlds, device, number):
        numbers.append(number)
        return first(vertices, worlds, device, 0)

    monkeypatch.setattr(solver, "_solver_for", counting)
    with TaskEnv("straighten_rope", changes=SMALL) as one, TaskEnv("straighten_rope", changes=SMALL) as other:
        for env in (one, other, one):
            env.reset(seed=0)
        solver.shared_solver(25)
        one.close()
        other.reset(seed=0)
    assert numbers == [0, 1, 0, 2, 0]


def test_the_manuals_examples_run(capsys):
    run_python("docs/policies.md")
    assert capsys.readouterr().out == "False untouched\n[0. 0.]\n"


def test_idling_is_truncated_and_a_wild_action_is_held_to_the_arms_limits():
    with TaskEnv("straighten_rope", changes=SMALL, seconds=0.3) as env:
        start = env.reset(seed=0)[0][STATE]
        ends = [env.step(start)[1:] for _ in range(3)]
        assert [end[:3] for end in ends] == [(0, False, False), (0, False, False), (0, False, True)]
        assert ends[-1][3]["reason"] == "untouched"
        env.reset(seed=0)
        env.step(np.full(14, 1e6))
        assert 0 < (env.rollout().action[0] - start)[0] <= np.pi / 10 + 1e-3


def test_arms_that_run_into_each_other_end_the_episode():
    with TaskEnv("straighten_rope", changes=SMALL, seconds=2) as env:
        env.reset(seed=0)
        for _ in range(20):
            *_, terminated, _, info = env.step(np.zeros(14))  # ALOHA's arms reach straight at each other.
    assert terminated and info["reason"] == "hit_arm"


def test_misuse_gets_one_clear_error():
    with TaskEnv("straighten_rope", changes=SMALL) as env:
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step(np.zeros(14))
        with pytest.raises(BadInput, match="attempt"):
            env.reset(options={"atempt": 1})
        with pytest.raises(BadInput, match="whole number"):
            env.reset(options={"attempt": -1})
        env.reset(seed=0)
        for action in (np.zeros(7), np.full(14, np.nan)):
            with pytest.raises(BadInput, match="14 finite joint targets"):
                env.step(action)
    with pytest.raises(BadInput, match="seconds is -1"):
        TaskEnv("fold_towel", seconds=-1)
    with pytest.raises(BadInput, match="no cameras"):
        TaskEnv("fold_towel", changes=["cameras={}"], render_mode="rgb_array")
