"""The discriminator and the action model, through their commands, on a run whose motion is made up."""

import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from foldline.craft.actions import ActionModel
from foldline.craft.discriminator import Discriminator
from foldline.datasets import VideoArray, open_dataset, write_lerobot, write_video
from foldline.errors import BadInput
from foldline.jobs.networks import discriminator
from foldline.jobs.networks.actions import divide, train_actions
from foldline.jobs.networks.clips import open_clip_renderer
from foldline.jobs.networks.labels import open_videos
from foldline.jobs.recipes.reader import build_recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.attempt import save_attempt
from foldline.jobs.runs.plan import plan_attempt
from foldline.jobs.runs.run import Run
from foldline.sim1.rigs import Rig
from foldline.sim1.rollout import Rollout
from tests.devices import needs_cuda

TOP = "observation.images.top"
LENGTH = 12
RECIPE = {
    "task": "fold_towel",
    "fps": 10,
    "reference": {"stand_in": {"episodes": 0}},
    "cameras": {"top": {"mount": "overhead", "height": 32, "width": 48}},
    "cloth": {"vertices": 9},
    "craft": {"backend": "none"},
    "look": {"fabric": "plain", "fabric_colours": ["#d03020", "#2040c0"], "table": "laminate"},
}


def make_run(folder, verdicts):
    """The waists swing at random, and each action is the next state. An accepted towel shrinks to a strip."""
    job, run, rng = resolve(build_recipe(RECIPE, [], "test"), None)[0], Run(folder), np.random.default_rng(0)
    rig, share = Rig("aloha"), np.linspace(0, 1, LENGTH + 1)
    with run.held_for(job.recipe):
        for index, verdict in enumerate(verdicts):
            plan, joints = plan_attempt(job, index), np.tile(rig.start, (LENGTH + 1, 1)).astype(np.float32)
            joints[:, [0, 7]] = np.sin(4 * share + rng.uniform(0, 2 * np.pi))[:, None]
            rest = plan.tabletop.body.rest - plan.tabletop.size / 2
            flat = np.array([plan.tabletop.point(x, y, 0.003) for x, y in rest], np.float32)
            vertices = np.stack([flat * [1, 1 if verdict else 1 - 0.7 * s, 1] for s in share[:-1]]).astype(
                np.float32
            )
            rollout = Rollout(
                state=joints[:-1],
                action=joints[1:],
                vertices=vertices,
                holding=np.zeros((LENGTH, 2), bool),
                settled=vertices[-1],
                still_holding=False,
                crossings=int(verdict == "crossed"),
                stopped="",
            )
            save_attempt(run.attempt(index), plan, verdict, rollout)
    return folder


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("made_up") / "run", [None, "not_folded"] * 15 + ["crossed"])


@pytest.fixture(scope="module")
def clip_renderer(run):
    return open_clip_renderer([run])


@pytest.fixture(scope="module")
def filmed(clip_renderer, tmp_path_factory):
    """A dataset of two accepted and two rejected attempts, in turn."""
    folder, rng, episodes = tmp_path_factory.mktemp("filmed") / "dataset", np.random.default_rng(5), []
    for stored in clip_renderer.stored_attempts[:4]:
        videos = {TOP: VideoArray(clip_renderer.film(stored, rng)[TOP][..., :3])}
        episodes.append(replace(stored.motion(), videos=videos))
    write_lerobot(folder, clip_renderer.stored_attempts[0].job.schema, episodes)
    return folder


@pytest.fixture(scope="module")
def actions(clip_renderer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("actions") / "model"
    train_actions(replace(clip_renderer, stored_attempts=clip_renderer.stored_attempts[:14]), steps=150).save(
        folder
    )
    return folder


def test_a_discriminator_learns_what_can_be_seen_and_scores_a_dataset(command, run, filmed, tmp_path):
    model, table = tmp_path / "model", tmp_path / "scores.csv"
    trained = command("discriminator", "train", run, "--out", model, "--steps", 120, "--threads", 1)
    assert trained.status == 0, trained.err
    assert "left out: 1 crossed" in trained.err and "5 not_folded" in trained.out
    loaded = Discriminator.load(model)
    assert loaded.card.tasks == ("fold_towel",)
    assert loaded.card.held_out.auc.value >= 0.9 and loaded.card.length_auc.value == 0.5

    scored = command("discriminator", "score", model, filmed, "--out", table, "--json")
    scores = [row["score"] for row in json.loads(scored.out)["episodes"]]
    assert min(scores[::2]) > max(scores[1::2])
    assert [float(row["score"]) for row in csv.DictReader(table.read_text().splitlines())] == scores

    good, bad = (episode.videos for episode in open_dataset(filmed).episodes[:2])
    slow = {TOP: VideoArray(good[TOP].read().repeat(3, axis=0))}
    assert loaded.judge(slow).score == loaded.judge(good).score
    assert not loaded.passes(bad)
    turned = {TOP: VideoArray(good[TOP].read()[:, ::-1])}
    assert loaded.judge(good).familiar and not loaded.judge(turned).familiar
    renamed = command("discriminator", "score", model, filmed, "--camera", "top=side")
    assert renamed.status == 2 and "the model needs side" in renamed.err


def test_too_few_rejections_are_refused_before_any_work(command, run, tmp_path):
    shutil.copytree(run, tmp_path / "run")
    shutil.rmtree(Run(tmp_path / "run").attempt(1))
    result = command("discriminator", "train", tmp_path / "run", "--out", tmp_path / "model")
    assert result.status == 2 and "15 accepted and 14 rejected" in result.err and "wider ranges" in result.err
    assert not (tmp_path / "model").exists()


def test_training_needs_a_run_and_a_camera_that_it_has(command, run, filmed, tmp_path):
    assert "not a run" in command("actions", "train", filmed, "--out", tmp_path / "model").err
    assert (
        "Did you mean 'top'"
        in command("actions", "train", run, "--camera", "tops", "--out", tmp_path / "m").err
    )


def test_a_copy_of_a_run_puts_no_attempt_on_both_sides(run, tmp_path):
    twice = open_clip_renderer([run, shutil.copytree(run, tmp_path / "copy")])
    parts = divide(twice, 0)
    for sides in (discriminator.divide(twice, 0), (parts.training, parts.calibrating, parts.scoring)):
        assert sum(map(len, sides)) == 60
        assert sum(len({stored.identity for stored in side}) for side in sides) == 30


def test_the_command_trains_an_action_model_on_a_real_run(command, finished_run, tmp_path):
    result = command(
        "actions", "train", finished_run.folder, "--out", tmp_path / "m", "--steps", 2, "--threads", 1
    )
    assert result.status == 0 and "of the mean trajectory's" in result.out, result.err
    assert (
        ActionModel.load(tmp_path / "m").card.action_names
        == open_dataset(finished_run.folder).schema.action_names
    )


def test_inferred_actions_beat_the_mean_trajectory_at_any_frame_rate(actions, filmed):
    model, episode = ActionModel.load(actions), open_dataset(filmed).episodes[0]
    assert model.card.held_out.ratio < 0.5 and 0.7 < model.card.held_out.coverage < 1
    frames = episode.videos[TOP].read()
    usual, fast = (
        model.infer(episode.videos),
        model.infer({TOP: VideoArray(frames.repeat(3, axis=0)[:-2])}, 30),
    )
    assert np.abs(usual.actions - episode.action)[:, [0, 7]].mean() < 0.2
    assert fast.actions[::3] == pytest.approx(usual.actions, abs=1e-3)
    assert model.infer({TOP: VideoArray(frames[:1])}).actions.shape == (1, 14)


def test_the_second_check_refuses_a_late_clip_and_not_a_tinted_one(actions, filmed):
    model, episode = ActionModel.load(actions), open_dataset(filmed).episodes[0]
    frames = episode.videos[TOP].read()
    tinted, late = (frames * [0.95, 1, 0.9]).astype(np.uint8), frames[np.maximum(np.arange(LENGTH) - 4, 0)]
    assert not model.disagrees({TOP: VideoArray(tinted)}, episode.videos, episode.action)
    assert model.disagrees({TOP: VideoArray(late)}, episode.videos, episode.action)
    with pytest.raises(BadInput, match="one episode's"):
        model.disagrees({TOP: VideoArray(late[1:])}, episode.videos, episode.action)


def test_labelling_a_dataset_keeps_its_states_and_its_recorded_actions(command, actions, filmed, tmp_path):
    assert command("actions", "label", actions, filmed, "--out", tmp_path / "out").status == 0
    before, after = open_dataset(filmed).episodes[1], open_dataset(tmp_path / "out").episodes[1]
    inferred = ActionModel.load(actions).infer(before.videos)
    assert after.action == pytest.approx(inferred.actions, abs=1e-5)
    assert after.side["action.deviation"] == pytest.approx(inferred.deviations, abs=1e-5)
    assert (after.state == before.state).all() and (after.side["action.recorded"] == before.action).all()
    assert after.provenance["action"] == "inferred" and "state" not in after.provenance
    for out in (filmed, filmed / "inside", filmed.parent):
        assert "never changed" in command("actions", "label", actions, filmed, "--out", out).err


def test_labelling_plain_videos_infers_states_too(command, actions, filmed, tmp_path):
    episodes = open_dataset(filmed).episodes
    for name, episode in zip(("take 10.MP4", "take 9.mov"), episodes, strict=False):
        write_video(tmp_path / "videos" / name, episode.videos[TOP].frames(), 10)
    result = command(
        "actions", "label", actions, tmp_path / "videos", "--out", tmp_path / "out", "--task", "Fold."
    )
    assert result.status == 0, result.err
    first = open_dataset(tmp_path / "out").episodes[0]
    assert (first.task, first.provenance["labelled_from"], first.provenance["state"]) == (
        "Fold.",
        "take 9",
        "inferred",
    )
    assert np.abs(first.state - episodes[1].state)[:, [0, 7]].mean() < 0.2
    assert (first.side["observation.state.deviation"] > 0).all()


def write_blank(path, frames=4, fps=10):
    write_video(path, np.zeros((frames, 16, 16, 3), np.uint8), fps)


@pytest.mark.parametrize("layout", ["{clip}/{camera}.mp4", "{camera}/{clip}.mp4", "{clip}_{camera}.mp4"])
def test_videos_are_grouped_by_the_camera_in_their_paths(tmp_path, layout):
    keys = ["observation.images.wrist", "observation.images.left_wrist"]
    for clip in ("a", "b"):
        for camera, frames in (("Wrist", 4), ("left_wrist", 5)):
            write_blank(tmp_path / layout.format(clip=clip, camera=camera), frames)
    (tmp_path / "._a_wrist.mp4").write_text("A Mac left this.")
    found = open_videos(tmp_path, keys)
    assert [(one.name, len(one), set(one.videos)) for one in found.episodes] == [
        (c, 4, set(keys)) for c in "ab"
    ]
    assert "cut to its shortest" in found.warnings[0]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.avi": {}}, "ffmpeg"),
        ({"a.mp4": {}}, "names a camera"),
        ({"a/top.mp4": {}, "a_top.mp4": {}}, "same clip and camera"),
        ({"top.mp4": {}, "side.mp4": {"frames": 9}}, "differ in frames"),
        ({"a/top.mp4": {}, "b/top.mp4": {"fps": 30}}, "one rate"),
    ],
)
def test_videos_that_make_no_dataset_are_refused(tmp_path, files, message):
    for name, options in files.items():
        write_blank(tmp_path / name, **options)
    with pytest.raises(BadInput, match=message):
        open_videos(tmp_path, [TOP, "observation.images.side"])


@needs_cuda
def test_both_models_learn_on_cuda_and_agree_with_the_cpu(clip_renderer, filmed, tmp_path):
    gpu, cpu, videos = torch.device("cuda"), torch.device("cpu"), open_dataset(filmed).episodes[0].videos
    judge = discriminator.train_discriminator(clip_renderer, steps=200, device=gpu)
    judge.save(tmp_path / "judge")
    assert judge.card.held_out.auc.value >= 0.9
    on_cpu = Discriminator.load(tmp_path / "judge", cpu).judge(videos)
    assert judge.judge(videos).score == pytest.approx(on_cpu.score, abs=0.03)
    model = train_actions(clip_renderer, steps=200, device=gpu)
    model.save(tmp_path / "actions")
    assert model.card.held_out.ratio < 0.5
    on_cpu = ActionModel.load(tmp_path / "actions", cpu).infer(videos)
    assert model.infer(videos).actions == pytest.approx(on_cpu.actions, abs=0.02)
