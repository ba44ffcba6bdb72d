import importlib
import json
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from foldline.craft import backends
from foldline.craft.vace import weights as vace_weights
from foldline.craft.vace.references import References
from foldline.datasets import CameraFormat, VideoArray, open_dataset, write_lerobot
from foldline.jobs.restyle.sources import open_originals, usual_seed
from foldline.jobs.restyle.train import applying_settings
from foldline.jobs.runs.run import Run
from tests.commands import foldline
from tests.craft.tiny_vace import save_tiny_pipeline
from tests.devices import needs_cuda
from tests.factories import CAMERA, make_dataset, make_episode, make_schema, make_v2_dataset
from tests.folders import contents
from tests.jobs.restyling_doubles import InlinePool, inline, scripted  # noqa: F401

# ruff: noqa: F811
SCHEMA = make_schema(cameras={CAMERA: CameraFormat(height=49, width=67)})
SCRIPTED = ("--backend", "scripted")
# Random weights paint noise, which any real gate rejects.
OPEN_GATE = (
    "craft.gate={max_outline_error=1, min_outline_found=0, max_time_offset=99, min_movement=0, "
    "min_motion_agreement=0, max_flicker=999}"
)


def sliding(number, length=12):
    """An episode in which a red square crosses a grey table."""
    frames = np.full((length, 49, 67, 3), 150, np.uint8)
    for row, frame in enumerate(frames):
        frame[10 + number : 30 + number, 4 + 3 * row : 24 + 3 * row] = (200, 30, 30)
    videos = {CAMERA: VideoArray(frames)}
    return make_episode(number, length=length, schema=SCHEMA, videos=videos, provenance={"robot": "lab 2"})


@pytest.fixture
def source(tmp_path):
    write_lerobot(tmp_path / "source", SCHEMA, map(sliding, range(3)))
    return tmp_path / "source"


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return save_tiny_pipeline(tmp_path_factory.mktemp("vace") / "weights")


def tiny(weights, device="cpu"):
    changes = (f"weights={weights}", f"device={device}", "resolution=16", "steps=1", "precision=float32")
    return [part for change in changes for part in ("--set", f"craft.vace.{change}")]


def test_apply_keeps_motion_and_provenance_counts_drops_and_leaves_its_source(command, scripted, source):
    out, before = source.parent / "new folder" / "out", contents(source)
    scripted.script += [None, "freeze"]
    result = command("craft", "apply", source, "--out", out, *SCRIPTED, "--set", "craft.retries=0")

    assert (result.status, contents(source)) == (0, before), result.err
    assert "Kept 2 of 3 restyled copies. Dropped: 1 frozen." in result.out
    assert json.loads((out / "summary.json").read_text())["restyled"]["dropped"] == {"frozen": 1}
    assert (out / "dropped/000001-dropped/dropped.png").exists() and [*out.parent.iterdir()] == [out]
    for made, number in zip(open_dataset(out).episodes, (0, 2), strict=True):
        old = sliding(number)
        assert np.array_equal(made.action, old.action) and np.array_equal(made.state, old.state)
        assert made.provenance.items() >= {"robot": "lab 2", "restyled_from": str(number)}.items()
        assert (
            np.abs(made.videos[CAMERA].read().astype(int) - scripted.calls[number].videos[CAMERA]).mean() < 3
        )


def test_an_interrupted_apply_resumes_to_the_same_dataset_and_then_does_nothing(command, scripted, source):
    def apply(name, *more):
        return command("craft", "apply", source, "--out", source.parent / name, *SCRIPTED, *more)

    scripted.script += [None, None, "interrupt"]
    assert apply("out", "--copies", 2).status == 130
    assert not (source.parent / "out").exists()
    assert "another seed" in apply("out", "--copies", 2, "--seed", 1).err
    assert [apply("out", "--copies", 2).status for _ in range(2)] == [0, 0]
    assert "restyled with another craft.copies" in apply("out", "--copies", 3).err

    assert apply("whole", "--copies", 2, "--keep-plain").status == 0
    resumed, whole = (open_dataset(source.parent / name).episodes for name in ("out", "whole"))
    assert len(scripted.calls) <= 6 + 1 + 6  # Only the copy that had not been stored yet is made again.
    assert [e.group for e in whole] == [f"episode {n}" for n in range(3) for _ in range(3)]
    for one, other in zip(resumed, (e for e in whole if "style" in e.provenance), strict=True):
        np.testing.assert_array_equal(one.videos[CAMERA].read(), other.videos[CAMERA].read())


@pytest.mark.parametrize(("name", "work"), [("apply", "apply.apply"), ("train", "train.train_model")])
def test_sigterm_ends_a_craft_command_as_ctrl_c_does(command, source, monkeypatch, name, work):
    def terminated(*_, **__):  # A real signal that nothing handled would end pytest too.
        signal.getsignal(signal.SIGTERM)(signal.SIGTERM.value, None)

    monkeypatch.setattr(f"foldline.jobs.restyle.{work}", terminated)
    result = command("craft", name, source, "--out", source.parent / "out")
    assert result.status == 143 and "run the same command" in result.err


def test_geometry_comes_from_a_runs_states_or_a_datasets_side_files(
    command, scripted, finished_run, tmp_path
):
    run, key = Run(finished_run.folder), "observation.images.cam_high"
    for name, path in (("run", run.folder), ("dataset", run.dataset)):
        assert (
            command("craft", "apply", path, "--out", tmp_path / name, *SCRIPTED, "--episodes", 1).status == 0
        )
        (made,), plain = open_dataset(tmp_path / name).episodes, open_dataset(run.dataset).episodes[0]
        assert (made.group, made.provenance["simulated"]) == (plain.group, True)
        assert np.array_equal(made.action, plain.action) and made.side.keys() == plain.side.keys()

    filmed, stored = (call.clips[key] for call in scripted.calls)
    np.testing.assert_array_equal(filmed.mask, stored.mask)
    np.testing.assert_allclose(filmed.depth, stored.depth, atol=6e-4)


def test_a_runs_photos_go_to_the_workers_that_film_it_again(finished_run, tmp_path):
    run = Run(shutil.copytree(finished_run.folder, tmp_path / "run"))
    Image.new("RGB", (32, 32), "red").save(tmp_path / "cloth.png")
    record = json.loads(run.record_file.read_text())
    record["recipe"]["look"]["fabric_photos"] = [str(tmp_path / "cloth.png")]
    run.record_file.write_text(json.dumps(record))
    originals = open_originals(str(run.folder), seed=0)

    job, _ = originals.work.arguments(originals.indices[0])
    assert [photo.name for photo in job.photo_set.fabric_photos] == ["cloth.png"]


def test_apply_passes_over_restyled_episodes_and_warns_of_the_runs_own_seed(finished_run):
    run = Run(finished_run.folder)
    assert open_originals(str(run.dataset), seed=0).indices == [0, *range(2, 8)]
    assert "--seed" in open_originals(str(run.folder), seed=0).notes[0]
    assert not open_originals(str(run.folder), seed=usual_seed(str(run.folder))).notes


def test_a_runs_own_model_is_the_default_and_its_own_copies_are_not(command, inline, finished_run, tmp_path):
    def applied(out, *flags):
        assert (
            command("craft", "apply", finished_run.folder, "--out", out, "--episodes", 1, *flags).status == 0
        )
        return open_dataset(out).episodes[0]

    made, own = applied(tmp_path / "same", "--seed", 0), open_dataset(finished_run.folder).episodes[1]
    assert applied(tmp_path / "new").provenance["style_seed"] != own.provenance["style_seed"]
    assert made.provenance == own.provenance


def test_a_runs_dataset_folder_takes_the_runs_model_and_no_other_folder_does(finished_run, monkeypatch):
    run = Run(finished_run.folder)
    monkeypatch.chdir(run.dataset)
    for source in (str(run.dataset), "."):
        assert applying_settings(source, None, None, []).model == str(run.model.resolve())
    assert applying_settings(str(run.episodes), None, None, []).model == ""


def test_an_older_dataset_is_read_and_an_episode_with_no_video_is_named(command, scripted, tmp_path):
    make_v2_dataset(tmp_path / "old")
    next((tmp_path / "old").rglob("episode_000001.mp4")).unlink()
    result = command(
        "craft", "apply", tmp_path / "old", "--out", tmp_path / "out", *SCRIPTED, "--set", OPEN_GATE
    )

    assert "lack a camera's video are left out: 1." in result.err
    assert open_dataset(tmp_path / "out").lengths == (9, 7)


def test_a_small_model_is_trained_on_the_fitting_half_and_applied_to_other_cameras(command, inline, source):
    model, out, other = (source.parent / name for name in ("model", "out", "other"))
    trained = command("craft", "train", source, "--out", model, "--steps", 2, "--set", "craft.resolution=32")
    make_dataset(
        other,
        lengths=[5],
        schema=make_schema(cameras={"observation.images.high": CameraFormat(height=32, width=64)}),
    )
    applied = command("craft", "apply", other, "--out", out, "--model", model, "--set", OPEN_GATE)

    assert "Learned from 1 episodes, leaving 2" in trained.out, trained.err
    assert "no camera high, which takes after its top" in applied.err
    assert open_dataset(out).episodes[0].provenance["backend"] == "small"


def test_the_back_end_in_the_docs_works_as_written(command, scripted, source):
    page = (Path(__file__).parents[2] / "docs/extending.md").read_text()
    Path(backends.__path__[-1], "tint.py").write_text(page.split("```python\n")[1].split("```")[0])
    importlib.invalidate_caches()
    model, out = source.parent / "model", source.parent / "out"

    assert command("craft", "train", source, "--out", model, "--backend", "tint").status == 0
    assert "Kept 3 of 3" in command("craft", "apply", source, "--out", out, "--model", model).out
    assert open_dataset(out).episodes[0].provenance["backend"] == "tint"


def test_vace_chooses_real_frames_and_its_noise_is_dropped_by_the_gate(command, inline, source, weights):
    model = source.parent / "model"
    assert (
        command("craft", "train", source, "--out", model, "--backend", "vace", "--all-episodes").status == 0
    )
    assert len(References.load(model).moments) == 3

    def apply(name, *more):
        out = source.parent / name
        return command("craft", "apply", source, "--out", out, "--model", model, "--episodes", 1, *more)

    gated = apply("gated", *tiny(weights), "--set", "craft.retries=0")
    assert (gated.status, "dropped every restyled copy" in gated.err) == (1, True), gated.err
    assert apply("open", *tiny(weights), "--set", OPEN_GATE, "--set", "craft.vace.colours=teal").status == 0
    (made,) = open_dataset(source.parent / "open").episodes
    assert made.videos[CAMERA].read().shape == (12, 49, 67, 3)
    assert "The task: fold the towel. The towel is teal." in made.provenance["prompt"]
    assert made.provenance["reference_frame"] in References.load(model).moments
    assert "Remove one" in apply("both", *tiny(weights), "--set", "craft.vace.reference=photo.png").err
    assert set(inline.calls) == {("try_restyle_model", "cpu", 1), ("restyle_recording", "cpu", 1)}


@pytest.mark.parametrize("name", ["generate", "apply"])
@pytest.mark.parametrize("lack", ["gpu", "extra"])
def test_what_vace_lacks_is_said_before_anything_is_fetched_or_made(
    command, tmp_path, monkeypatch, name, lack
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: sys.exit("fetched"))
    monkeypatch.setattr("foldline.cluster.pool.ray_session", lambda *_: sys.exit("started Ray"))
    monkeypatch.setattr(vace_weights, "find_spec", lambda package: None if package == "ftfy" else package)
    Path("job.toml").write_text('task = "fold_towel"\nreference.path = "someone/folds"\n')
    start = ["generate", "job.toml"] if name == "generate" else ["craft", "apply", "someone/folds"]
    device = "cuda" if lack == "gpu" else "cpu"
    result = command(
        *start, "--out", "out", "--set", "craft.backend=vace", "--set", f"craft.vace.device={device}"
    )

    assert (result.status, result.err.count("\n"), [*Path().iterdir()]) == (2, 1, [Path("job.toml")])
    assert ("needs a CUDA GPU" if lack == "gpu" else 'pip install "foldline[pretrained]"') in result.err
    assert ("--backend small" in result.err) == (lack == "gpu" and name != "generate")


def test_a_cluster_is_asked_for_gpus_and_its_actors_get_them(command, scripted, inline, source, monkeypatch):
    monkeypatch.setattr("tests.jobs.restyling_doubles.Scripted.device", "cuda")
    monkeypatch.setattr(InlinePool, "is_local", False)
    arguments = "craft", "apply", source, "--out", source.parent / "out", *SCRIPTED
    assert "the Ray cluster has none" in command(*arguments).err

    inline.gpus = 2
    assert command(*arguments).status == 0
    assert (inline.calls, scripted.loads) == ([("restyle_recording", "cuda", None)] * 3, 1)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["apply", "source", "--out", "out"], "foldline craft train"),
        (["apply", "source", "--out", "out", "--model", "nowhere"], "no such folder"),
        (["apply", "source", "--out", "out", "--model", "notes"], "not a finished restyling model"),
        (["apply", "source", "--out", "out", "--backend", "smal"], "Did you mean 'small'"),
        (["apply", "source", "--out", "source/out", *SCRIPTED], "cannot lie in one another"),
        (["apply", "source", "--out", "notes", *SCRIPTED], "holds something already"),
        (["apply", "source", "--out", "blind", *SCRIPTED], "holds something already"),
        (["apply", "source", "--out", "out", "--set", "look.table=wood"], "would do nothing"),
        (["apply", "blind", "--out", "out", *SCRIPTED], "no cameras"),
        (["train", "blind", "--out", "out"], "no video"),
        (["train", "source", "--out", "notes", "--backend", "vace"], "something other than"),
        (["train", "source", "--out", "source/model"], "lies in the reference"),
        (["train", "notes/job.toml", "--out", "out"], "no reference.path"),
    ],
)
def test_bad_input_gets_one_error_and_changes_nothing(
    command, scripted, source, monkeypatch, arguments, said
):
    monkeypatch.chdir(source.parent)
    make_dataset(Path("blind"), schema=make_schema(cameras={}))
    Path("notes").mkdir()
    Path("notes/job.toml").write_text('task = "fold_towel"')
    before = contents(source.parent)
    result = command("craft", *arguments)

    assert (result.status, result.out, result.err.count("Error:")) == (2, "", 1)
    assert said in result.err and contents(source.parent) == before


@needs_cuda
def test_generate_restyles_on_a_ray_gpu_actor(weights, tmp_path):
    Image.new("RGB", (90, 60), "olive").save(tmp_path / "photo.png")
    (tmp_path / "job.toml").write_text(
        'task = "fold_towel"\nepisodes = 2\nfps = 10\ncloth.vertices = 13\nmotion.duration = 5\n'
        "reference.stand_in.episodes = 0\ncameras.cam_high = { height = 48, width = 64 }\n"
        'craft = { backend = "vace", keep_plain = false, vace = { reference = "photo.png" } }\n'
    )
    options = [*tiny(weights, "cuda"), "--set", OPEN_GATE, "--workers", 2]
    result = foldline("generate", tmp_path / "job.toml", "--out", tmp_path / "run", *options)

    assert result.returncode == 0, result.stderr
    assert [e.provenance["backend"] for e in open_dataset(tmp_path / "run").episodes] == ["vace"] * 2
