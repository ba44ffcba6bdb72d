from dataclasses import replace

import numpy as np
import pytest
import torch

from foldline.datasets import VideoFile, open_dataset
from foldline.datasets.video import frame_count
from foldline.evaluation.learning import state
from foldline.evaluation.learning.experience import experiences
from foldline.evaluation.learning.policy import Policy, PolicyCard, train_policy
from foldline.jobs.runs.access import job_of
from foldline.jobs.runs.run import Run
from foldline.sim1.rigs import Rig

pytestmark = [pytest.mark.xdist_group("evaluated"), pytest.mark.slow]


@pytest.fixture(scope="module")
def run(evaluated):
    return Run(evaluated.folder / "runs/aligned_sensors")


@pytest.fixture(scope="module")
def episodes(run):
    return experiences(open_dataset(run.dataset), "run", run)


def acted(policy, job, episode):
    """What the policy would send at each of a recorded episode's rows."""
    actor = policy.actor(rig := Rig("aloha"), job.joint_map(rig))
    rows = zip(episode.state, episode.points, episode.seen, strict=True)
    return np.array(
        [actor({"observation.state": q, "keypoints": p, "keypoints_seen": s}) for q, p, s in rows]
    )


def test_a_policy_follows_unseen_episodes_better_than_the_mean_one_does(run, episodes, tmp_path):
    job, unseen, others, shortest = job_of(run), episodes[:4], episodes[4:], min(map(len, episodes))
    train_policy(job, [others], steps=200).save(tmp_path / "policy")
    policy, usual = (
        Policy.load(tmp_path / "policy"),
        np.mean([one.action[:shortest] for one in others], axis=0),
    )
    own = np.mean([np.abs(acted(policy, job, one) - one.action).mean() for one in unseen])
    assert own < 2 / 3 * np.mean([np.abs(usual - one.action[:shortest]).mean() for one in unseen])


def test_a_policy_with_stacked_frames_acts_on_its_past_and_one_without_does_not(run, episodes, tmp_path):
    job, last = job_of(run), episodes[-1]
    points = last.points.copy()
    points[1] += 0.05  # No chunk is planned in this frame.
    for stacked in (False, True):
        train_policy(job, [episodes], stacked=stacked, steps=30).save(tmp_path / "policy")
        policy = Policy.load(tmp_path / "policy")
        same = (acted(policy, job, last) == acted(policy, job, replace(last, points=points))).all(axis=1)
        assert same[:4].all() and same[4] != stacked


def test_the_state_predicts_progress_and_the_next_points_and_never_looks_ahead(run, episodes):
    unseen, others = episodes[0], episodes[4:]
    encoder = state.train_encoder(job_of(run).schema, others, [], steps=100)
    values = encoder.encode(unseen)
    with torch.no_grad():
        progress = [encoder.progress(torch.tensor(encoder.encode(one)))[:, 0].numpy() for one in episodes[:4]]
        ahead = encoder.ahead(
            torch.cat([torch.tensor(values), encoder.actions(torch.tensor(unseen.action))], 1)
        )
        points = encoder.truths.undo(ahead[:-1, state.SIZE :]).numpy()[:, 14:]
    errors = [np.abs(one - np.linspace(0, 1, len(one))).mean() for one in progress]
    assert np.mean(errors) < 0.15  # A constant is off by 0.25.
    true, usual = unseen.truth[1:, 14:], np.vstack([each.truth[:, 14:] for each in others]).mean(axis=0)
    assert np.abs(points - true).mean() < 0.75 * np.abs(usual - true).mean()
    with torch.no_grad():
        moves = encoder.foresee(torch.tensor(values), encoder.readings_of(unseen)).numpy()
    left = true[-1].reshape(-1, 3) - unseen.points
    assert np.abs(moves - left).mean() < 0.75 * np.abs(left).mean()

    altered = replace(unseen, action=unseen.action.copy(), state=unseen.state.copy())
    altered.action[:] += 1
    altered.state[31:] += 1
    changed = np.abs(encoder.encode(altered) - values).max(axis=1) > 1e-5
    assert not changed[:31].any() and changed[31]


def test_a_policy_and_its_state_of_format_1_keep_their_inputs(run, episodes, tmp_path):
    names = (job := job_of(run)).schema.state_names
    encoder = state.StateCard(format_version=1, state_names=names, action_names=names, fps=10)
    card = PolicyCard(format_version=1, state_names=names, fps=10, chunk=12, encoder=encoder)
    Policy(card).save(tmp_path / "policy")
    policy = Policy.load(tmp_path / "policy")
    assert (policy.layers[0].in_features, policy.encoder.read[0].in_features) == (173, 64)
    assert not [name for name in policy.state_dict() if "outcome" in name]
    assert acted(policy, job, episodes[0]).shape == episodes[0].action.shape


def test_mmd_draws_a_miscalibrated_trackers_states_towards_the_synthetic_ones(run, episodes):
    synthetic = episodes[:10]
    real = [replace(each, points=each.points + np.float32([0, 0, 0.02]), truth=None) for each in synthetic]

    def apart(aligned_to):
        encoder = state.train_encoder(job_of(run).schema, synthetic, aligned_to, steps=60)
        return state.squared_mmd(
            *(torch.tensor(np.vstack(list(map(encoder.encode, side)))) for side in (synthetic, real))
        )

    assert apart(real) < apart([]) / 2


def test_mmd_is_zero_between_equal_samples_and_grows_as_they_part():
    sample = torch.randn(200, 4, generator=torch.Generator().manual_seed(0))
    found = [state.squared_mmd(sample, sample + shift).item() for shift in (0, 0.5, 2)]
    assert found[0] == pytest.approx(0, abs=1e-6) and found[0] < found[1] < found[2]


def test_a_state_is_trained_exported_and_used_by_a_policy_from_the_command_line(
    run, episodes, command, tmp_path
):
    model, side, policy, video = (tmp_path / name for name in ("state", "side", "policy", "play.mp4"))
    assert "mmd" in command("state", "train", run.folder, "--out", model, "--steps", 3).out
    for _ in range(2):
        assert command("state", "export", model, run.folder, "--out", side).status == 0
    assert len(list(side.glob("*.npz"))) == len(episodes)
    stored = np.load(side / "episode_000004.npz")["information_state"]
    assert np.array_equal(stored, state.StateEncoder.load(model).encode(episodes[4]))

    more = "--state", model, "--mix", run.folder.parents[1] / "demonstrations", "--steps", 3
    assert command("policy", "train", run.folder, "--out", policy, *more).status == 0
    scene = (
        "straighten_rope",
        "--seconds",
        0.5,
        "--episodes",
        2,
        "--set",
        "cameras={top = {height = 32, width = 48}}",
    )
    refused = command("policy", "play", policy, *scene)
    assert refused.status == 2 and "50 fps" in refused.err
    played = command("policy", "play", policy, *scene, "--set", "fps=10", "--video", video)
    assert played.out.startswith("0 of 2 simulated episodes") and frame_count(video) == 12
    assert VideoFile(video, 12).read([0]).shape == (1, 32, 48, 3)


def test_bad_input_gets_one_clear_error(run, evaluated, command, tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    model, policy = tmp_path / "state", evaluated.folder / "policies/aligned-0"
    assert command("state", "train", run.folder, "--out", model, "--steps", 1).status == 0
    for arguments, words in (
        (("policy", "train", tmp_path, "--out", tmp_path / "p"), "not a finished run"),
        (("policy", "train", run.folder, "--out", tmp_path), "something other"),
        (("policy", "train", run.folder, "--out", tmp_path / "p", "--state", policy), "foldline state train"),
        (("policy", "play", tmp_path, run.folder), "no policy"),
        (("policy", "play", policy, run.folder, "--video", tmp_path / "mine.txt"), "new .mp4"),
        (("state", "export", model, run.folder, "--out", tmp_path), "something other"),
        (("state", "export", model, run.folder, "--out", run.dataset / "states"), "never changed"),
    ):
        result = command(*arguments)
        assert result.status == 2 and words in result.err, arguments
    assert (tmp_path / "mine.txt").read_text() == "mine"
