"""The restyle stage, on the rollouts of the tiny run."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from foldline.cluster.pool import Crash
from foldline.craft.backend import Backend
from foldline.craft.retries import Verdict
from foldline.datasets import load_episode, open_dataset
from foldline.errors import BadInput, FellShort
from foldline.jobs.attempts import workers
from foldline.jobs.generation.stages import Stages
from foldline.jobs.job import Job
from foldline.jobs.recipes.reader import changed
from foldline.jobs.restyle.model import check_actions, check_restyling, holding
from foldline.jobs.runs.run import Run
from foldline.real2sim.reference import Reference
from foldline.reporter import Reporter
from tests.jobs.restyling_doubles import InlinePool, inline, scripted  # noqa: F401

# ruff: noqa: F811
CAMERA = "observation.images.cam_high"


@pytest.fixture
def run(finished_run, tmp_path):
    """A copy of the tiny run, rendered but not restyled."""
    left_out = shutil.ignore_patterns("*-restyled", "*-dropped", "model", "dataset", "stand_in")
    return Run(shutil.copytree(finished_run.folder, tmp_path / "run", ignore=left_out))


@pytest.fixture
def restyle(finished_run, run, scripted, inline):
    """Take the first `rollouts` through to the export, and give the summary."""
    schema = open_dataset(finished_run.folder).schema

    def go(*changes, rollouts=1, reference=None):
        recipe = changed(run.recipe(), ["craft.backend=scripted", "craft.episodes=2", *changes], "test")
        stages = Stages(Job(recipe=recipe, schema=schema), run, inline, Reporter())
        accepted = sorted(int(path.name[:6]) for path in run.episodes.glob("*-plain"))[:rollouts]
        stages.train(reference)
        stages.restyle(accepted)
        stages.export(accepted)
        return json.loads(run.summary_file.read_text())

    return go


def exported(run):
    return [(e.provenance["style"], e.provenance.get("copy")) for e in open_dataset(run.dataset).episodes]


def test_copies_differ_in_look_alone_and_record_their_scores(restyle, run, scripted):
    summary = restyle("craft.copies=2")
    plain, first, second = open_dataset(run.dataset).episodes

    assert exported(run) == [("plain", None), ("restyled", 0), ("restyled", 1)]
    assert summary["restyled"] == {"asked": 2, "kept": 2, "dropped": {}, "retried": {}}
    assert np.abs(first.videos[CAMERA].read().astype(int) - second.videos[CAMERA].read()).mean() > 3
    for copy, call in zip((first, second), scripted.calls, strict=True):
        assert copy.group == plain.group
        assert np.array_equal(copy.action, plain.action) and np.array_equal(copy.state, plain.state)
        assert all(np.array_equal(copy.side[name], plain.side[name]) for name in plain.side)
        assert copy.provenance.items() >= {"style_seed": call.request.seed, "prompt": "tinted"}.items()
        assert copy.provenance["gate.cam_high.object_error_px"] < 1
    clip, request = scripted.calls[0].clips[CAMERA], scripted.calls[0].request
    np.testing.assert_array_equal(clip.mask, plain.side[f"mask.{CAMERA}"])
    np.testing.assert_allclose(clip.depth, plain.side[f"depth.{CAMERA}"] / 1000, atol=6e-4)
    assert (request.task, request.thing, scripted.loads) == (plain.task, "towel", 1)


def test_a_failure_is_retried_with_a_new_seed_then_dropped_counted_and_not_redone(restyle, run, scripted):
    scripted.script += ["freeze", "freeze", "freeze", None]
    changes = "craft.retries=1", "craft.keep_plain=false"
    summary = restyle(*changes, rollouts=3)
    (dropped,) = run.episodes.glob("*-dropped")

    assert summary["restyled"] == {"asked": 2, "kept": 1, "dropped": {"frozen": 1}, "retried": {"frozen": 2}}
    # The first rollout is gone, the second is restyled, and the third was never to be.
    assert (exported(run), summary["exported"]) == ([("restyled", 0), ("plain", None)], 2)
    assert open_dataset(run.dataset).episodes[0].provenance["gate.tries"] == 2
    seeds = [call.request.seed for call in scripted.calls]
    assert len(set(seeds)) == 4
    assert [one.seed for one in Verdict.read(dropped / "gate.json").tries] == seeds[:2]
    assert (dropped / "dropped.png").read_bytes().startswith(b"\x89PNG")

    run.summary_file.unlink()
    assert restyle(*changes, rollouts=3)["restyled"] == summary["restyled"]
    assert len(scripted.calls) == 4


def test_a_job_left_with_nothing_falls_short_and_says_why(restyle, run, scripted):
    scripted.script.append("freeze")
    with pytest.raises(FellShort, match=r"dropped every restyled copy: 1 frozen \(the render moves"):
        restyle("craft.retries=0", "craft.keep_plain=false")
    assert not run.dataset.exists()


def test_a_model_that_improves_nothing_is_left_out_and_the_run_says_so(restyle, run, scripted, monkeypatch):
    said = []
    monkeypatch.setattr(Backend, "left_alone", lambda self, model, cameras: list(cameras))
    monkeypatch.setattr(Reporter, "note", lambda self, text: said.append(text))
    restyle("craft.keep_plain=false")
    assert (exported(run), scripted.calls) == ([("plain", None)], [])
    assert said == ["The model does not improve on the renders of cam_high. Restyling is left out."]


def test_a_back_end_that_loses_a_frame_stops_the_job(restyle, scripted):
    scripted.script.append("shorten")
    with pytest.raises(FellShort, match="a frame for each"):
        restyle()


def test_the_sensors_act_on_the_restyled_frames_and_the_back_end_never_sees_them(restyle, run, scripted):
    record = run.attempt(int(min(run.episodes.glob("*-plain")).name[:6])) / "attempt.json"
    attempt = json.loads(record.read_text())
    attempt["plan"]["sensors"]["cameras"] = {"cam_high": {"latency": 0.3}}
    record.write_text(json.dumps(attempt))
    restyle()

    plain, copy = (load_episode(min(run.episodes.glob(f"*-{style}"))) for style in ("plain", "restyled"))
    (call,) = scripted.calls
    np.testing.assert_array_equal(call.clips[CAMERA].mask, plain.side[f"mask.{CAMERA}"])
    painted, stored = call.videos[CAMERA].astype(int), copy.videos[CAMERA].read()
    assert (
        np.argmin([np.abs(stored[5:] - painted[5 - lag : len(painted) - lag]).mean() for lag in range(6)])
        == 3
    )


def test_a_model_learns_only_from_the_fitting_episodes(finished_run, restyle, run):
    restyle(reference=Reference.open(str(Run(finished_run.folder).stand_in), run.recipe().reference))
    assert tuple((run.model / "scripted.txt").read_text().split()) == run.record().split.fitting


def test_a_trained_model_is_reused_and_one_of_another_kind_is_refused(finished_run, restyle, run):
    model = Run(finished_run.folder).model
    summary = restyle("craft.backend=small", f"craft.model={model}")
    again, first = (
        load_episode(min(one.episodes.glob("*-restyled"))) for one in (run, Run(finished_run.folder))
    )

    assert summary["restyled"]["kept"] == 1
    np.testing.assert_array_equal(again.videos[CAMERA].read(), first.videos[CAMERA].read())
    with pytest.raises(BadInput, match="for the small back end"):
        check_restyling(
            run.recipe().craft.model_copy(update={"backend": "scripted", "model": str(model)}), None
        )


def test_a_reused_model_is_sampled_as_this_recipe_says(finished_run, restyle, run):
    restyle("craft.backend=small", f"craft.model={Run(finished_run.folder).model}", "craft.sampling_steps=1")
    other, first = (
        load_episode(min(one.episodes.glob("*-restyled"))) for one in (run, Run(finished_run.folder))
    )
    assert not np.array_equal(other.videos[CAMERA].read(), first.videos[CAMERA].read())


def test_an_action_model_is_a_second_check_with_its_own_limit(finished_run, restyle, run, command, tmp_path):
    folder = tmp_path / "actions"
    assert command("actions", "train", finished_run.folder, "--out", folder, "--steps", 2).status == 0
    card, changes = (
        json.loads((folder / "model.json").read_text()),
        (f"craft.actions={folder}", "craft.retries=0"),
    )

    (folder / "model.json").write_text(json.dumps(card | {"most_disagreement": -1e6}))
    assert restyle(*changes)["restyled"]["dropped"] == {"other_actions": 1}
    assert restyle(*changes, "craft.max_disagreement=1e6", rollouts=2)["restyled"]["kept"] == 1
    assert "gate.actions.disagreement" in open_dataset(run.dataset).episodes[-1].provenance

    craft, schema = changed(run.recipe(), changes, "test").craft, open_dataset(run.dataset).schema
    check_actions(craft, schema)
    for other, said in (
        ({"cameras": {}}, "needs video from cam_high"),
        ({"action_names": ("x",)}, "columns"),
    ):
        with pytest.raises(BadInput, match=said):
            check_actions(craft, replace(schema, **other))


def test_a_run_resumes_with_other_offloading_or_more_copies_but_not_another_gate(run):
    with run.held_for(changed(run.recipe(), ["craft.vace.offload=sequential", "craft.copies=3"], "test")):
        assert run.recipe().craft.copies == 3
    with pytest.raises(BadInput, match=r"craft\.retries was 2"):
        run.held_for(changed(run.recipe(), ["craft.retries=9"], "test")).__enter__()


def test_hands_hold_between_closing_and_opening_again_and_not_while_they_rest_closed():
    left, right = [0, 1, 0.1, 0.1, 0.1, 1, 0], [0, 1, 1, 0.1, 0.1, 0.9, 0]
    assert np.flatnonzero(holding(np.array([left, right]).T)).tolist() == [3, 4]
    assert np.flatnonzero(holding(np.array([left, [0.0] * 7]).T)).tolist() == [2, 3, 4]
    assert not holding(np.zeros((7, 2))).any()


def test_a_copy_that_always_crashes_is_set_aside_and_tried_again_by_the_next_job(restyle, run, monkeypatch):
    sound = workers.restyle

    def crashing(job, attempt, request):
        return sound(job, attempt, request) if request.copy else Crash(error="Killed")

    monkeypatch.setattr(workers, "restyle", crashing)
    assert restyle("craft.copies=2")["restyled"]["dropped"] == {"crashed": 1}
    assert exported(run) == [("plain", None), ("restyled", 1)]

    monkeypatch.setattr(workers, "restyle", sound)
    assert restyle("craft.copies=2")["restyled"]["dropped"] == {}
    assert exported(run) == [("plain", None), ("restyled", 0), ("restyled", 1)]


def test_device_cpu_refuses_a_back_end_on_a_gpu(finished_run, command, tmp_path):
    arguments = "--out", tmp_path / "run", "--device", "cpu", "--set", "craft.backend=vace"
    result = command("generate", finished_run.recipe, *arguments)
    assert result.status == 2 and "--device cpu allows no GPU" in result.err
