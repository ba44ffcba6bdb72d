"""The real diffusers pipeline with random weights. Its pictures mean nothing, but their order does."""

import json
import shutil
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from foldline.craft.backend import RestyleRequest
from foldline.craft.clip import Clip
from foldline.craft.vace.painter import VacePainter
from foldline.craft.vace.pipeline import load_pipeline
from foldline.craft.vace.references import References
from foldline.errors import BadInput, FellShort
from tests.craft.tiny_vace import Spy, numbered_clip, read_number, save_tiny_pipeline, tiny_settings
from tests.devices import needs_cuda

RED, BLUE = (np.full((30, 70, 3), colour, np.uint8) for colour in ((200, 0, 0), (0, 0, 200)))
REQUEST = RestyleRequest(seed=3, task="Fold the towel in half.")


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return save_tiny_pipeline(tmp_path_factory.mktemp("vace") / "weights")


@pytest.fixture(scope="module")
def pipeline(weights):
    return load_pipeline(tiny_settings(weights))


def paint(pipeline, clips, request=REQUEST, **changes):
    references = References({"a photo": {"top": RED, "wrist": BLUE}})
    return VacePainter(pipeline=pipeline, settings=tiny_settings("tiny", **changes), references=references)(
        clips, request
    )


def enlarged(frame, height=37, width=53):
    return cv2.resize(frame, (width, height), interpolation=cv2.INTER_CUBIC)


@pytest.mark.parametrize(("length", "calls"), [(1, 1), (8, 1), (81, 1), (82, 2), (200, 3)])
def test_frame_n_out_was_generated_from_the_edges_of_frame_n_in(pipeline, length, calls):
    spy = Spy(pipeline)
    video = paint(spy, {"top": numbered_clip(range(1, length + 1))}, steps=1).videos["top"]

    made = {}
    for arguments, frames in spy.calls:
        assert "Fold the towel in half" in arguments["prompt"]
        assert len(frames) == len(arguments["video"]) <= 81
        for edges, mask, frame in zip(arguments["video"], arguments["mask"], frames, strict=True):
            if np.asarray(mask).all():
                made.setdefault(read_number(edges), frame)
    assert np.median(spy.calls[0][0]["video"][0]) == 255  # Dark lines on white
    assert (len(spy.calls), video.shape) == (calls, (length, 37, 53, 3))
    np.testing.assert_array_equal(video, [enlarged(made[n]) for n in range(1, length + 1)])
    assert len({frame.tobytes() for frame in video}) == length  # So no other order would have passed.


def test_a_chunk_begins_with_the_last_frames_of_the_one_before_and_keeps_them(pipeline):
    spy = Spy(pipeline)
    paint(spy, {"top": numbered_clip(range(1, 14))}, chunk_frames=9)

    (_, first), (second, _) = spy.calls
    np.testing.assert_array_equal(second["video"][:5], first[-5:])
    assert [np.asarray(mask).max() for mask in second["mask"]] == [0] * 5 + [255] * 4
    assert [read_number(edges) for edges in second["video"][5:]] == [10, 11, 12, 13]


def test_views_are_generated_side_by_side_under_their_own_references_and_cut_apart(pipeline):
    spy, clips = Spy(pipeline), {"top": numbered_clip([5, 6]), "wrist": numbered_clip([9, 10], 61, 59)}
    painting = paint(spy, clips, resolution=40)

    ((arguments, frames),) = spy.calls
    edges, (reference, _) = np.array(arguments["video"]), np.array(arguments["reference_images"])
    assert edges.shape == (5, 32, 80, 3)
    assert [read_number(edges[1, :, :48]), read_number(edges[1, :, 48:])] == [6, 10]
    assert (reference[:, :48] == RED[0, 0]).all() and (reference[:, 48:] == BLUE[0, 0]).all()
    np.testing.assert_array_equal(painting.videos["top"][1], enlarged(frames[1, :, :48]))
    np.testing.assert_array_equal(painting.videos["wrist"][1], enlarged(frames[1, :, 48:], 61, 59))
    assert "2 views" in arguments["prompt"]
    assert painting.provenance == {"prompt": arguments["prompt"], "reference_frame": "a photo"}


def greys(levels):
    return Clip(rgb=np.tile(np.uint8(levels)[:, None, None, None], (1, 37, 53, 3)))


def test_each_chunk_sees_the_real_frame_and_then_the_render_of_its_own_middle(pipeline):
    spy = Spy(pipeline)
    paint(spy, {"top": greys(range(13)), "wrist": greys(range(100, 113))}, chunk_frames=9, resolution=48)

    for (arguments, _), middle in zip(spy.calls, (4, 11), strict=True):  # Of frames 0 to 8, and 9 to 12
        real, render = np.array(arguments["reference_images"])
        assert (real[:, :48] == RED[0, 0]).all()
        assert (render[:, :48] == middle).all() and (render[:, 48:] == 100 + middle).all()
        assert arguments["latents"] is None


@pytest.mark.parametrize(("real", "render"), [(True, False), (False, True), (False, False)])
def test_either_reference_can_be_left_out(pipeline, real, render):
    spy, references = Spy(pipeline), References({"a photo": {"top": RED}} if real else {})
    settings = tiny_settings("tiny", render_reference=render)
    VacePainter(pipeline=spy, settings=settings, references=references)({"top": greys([7])}, REQUEST)

    corners = [picture.getpixel((0, 0)) for picture in spy.calls[0][0]["reference_images"] or ()]
    assert corners == [(200, 0, 0)] * real + [(7, 7, 7)] * render


@pytest.mark.parametrize(("strength", "steps_run"), [(0.5, 2), (0.01, 1)])
def test_a_lower_strength_starts_from_the_noised_render_and_skips_the_first_steps(
    weights, strength, steps_run
):
    changes = {"strength": strength, "steps": 4, "guidance": 1, "chunk_frames": 9}
    spy, seen = Spy(load_pipeline(tiny_settings(weights, **changes))), []
    spy.transformer.register_forward_pre_hook(lambda _, __, inputs: seen.append(inputs), with_kwargs=True)
    paint(spy, {"top": greys(range(0, 240, 20))}, **changes)

    share = steps_run / 4
    sigma = 16 * share / (1 + 15 * share)  # Wan's shifted schedule
    assert len(seen) == 2 * steps_run
    assert seen[0]["timestep"].item() == pytest.approx(1000 * sigma, abs=2)
    # The second chunk: five generated frames, the render's last three, and one of padding.
    (_, first), (second, _) = spy.calls
    frames = [*first[-5:], *(np.full((32, 48, 3), level, np.uint8) for level in (180, 200, 220, 220))]
    video, mask, references = spy.preprocess_conditions(
        [*map(Image.fromarray, frames)], None, second["reference_images"], 1, 32, 48, 9, torch.float32, "cpu"
    )
    with torch.no_grad():  # The pipeline's own encoding of what it is to keep
        clean = spy.prepare_video_latents(video, 0 * mask, references)[:, :16]
    noise = torch.randn(
        clean.shape, generator=torch.Generator().manual_seed(second["generator"].initial_seed())
    )
    level = float(spy.scheduler.sigmas[0])
    torch.testing.assert_close(seen[steps_run]["hidden_states"], (1 - level) * clean + level * noise)


def test_views_generated_apart_share_a_prompt(pipeline):
    spy, clips = Spy(pipeline), {"top": numbered_clip([5]), "wrist": numbered_clip([9])}
    paint(spy, clips, views="apart", colours=[f"shade {n}" for n in range(50)])

    (top, _), (wrist, _) = spy.calls
    assert [read_number(call["video"][0]) for call in (top, wrist)] == [5, 9]
    assert top["prompt"] == wrist["prompt"] and "views" not in top["prompt"]


def test_the_seed_and_the_words_decide_the_video(pipeline):
    def video(**fields):
        return paint(pipeline, {"top": numbered_clip([1])}, RestyleRequest(**fields)).videos["top"]

    first = video(seed=1, task="fold")
    assert np.array_equal(first, video(seed=1, task="fold"))
    assert not np.array_equal(first, video(seed=2, task="fold"))
    assert not np.array_equal(first, video(seed=1, task="ZZZ " * 60))


@pytest.mark.parametrize(
    ("frames", "said"),
    [(np.zeros((9, 32, 48, 3)), "gave 9 frames"), (np.full((5, 32, 48, 3), np.nan), "not numbers")],
)
def test_a_wrong_count_or_broken_pixels_never_pass(frames, said):
    with pytest.raises(FellShort, match=said):
        paint(lambda **_: SimpleNamespace(frames=[frames]), {"top": numbered_clip(range(4))})


def test_running_out_of_memory_names_the_keys_that_help():
    def full(**_):
        raise torch.cuda.OutOfMemoryError

    with pytest.raises(BadInput, match=r"5 frames of 48x32.*craft\.vace\.offload"):
        paint(full, {"top": numbered_clip(range(4))})


def test_half_precision_leaves_the_vae_whole(weights):
    half = load_pipeline(tiny_settings(weights, precision="bfloat16", resolution=720))

    assert (half.text_encoder.dtype, half.vae.dtype) == (torch.bfloat16, torch.float32)
    assert half.transformer.proj_out.weight.dtype == torch.bfloat16
    assert half.scheduler.config.flow_shift == 16
    assert paint(half, {"top": numbered_clip([1])}).videos["top"].std() > 0


def test_a_word_table_stored_once_reaches_the_encoder(weights, tmp_path):
    """As in the published text encoder, whose config does not tie it."""
    folder = shutil.copytree(weights, tmp_path / "weights") / "text_encoder"
    config, tensors = (
        json.loads((folder / "config.json").read_text()),
        load_file(folder / "model.safetensors"),
    )
    (folder / "config.json").write_text(json.dumps(config | {"tie_word_embeddings": False}))
    tensors = {name: value.clone() for name, value in tensors.items() if "embed_tokens" not in name}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})

    encoder = load_pipeline(tiny_settings(folder.parent)).text_encoder.encoder
    assert torch.equal(encoder.embed_tokens.weight, tensors["shared.weight"])


def _without_a_tensor(file):
    tensors = {name: value.clone() for name, value in load_file(file).items() if name != "proj_out.weight"}
    save_file(tensors, file, {"format": "pt"})


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda file: file.rename(file.with_suffix(".bin")), "no .safetensors file"),
        (lambda file: file.write_text("version https://git-lfs.github.com/spec/v1\n"), "cannot be loaded"),
        (lambda file: file.write_bytes(file.read_bytes()[:-100]), "cannot be loaded"),
        (_without_a_tensor, "lack proj_out.weight"),
        (lambda file: shutil.rmtree(file.parents[1] / "tokenizer"), "cannot be loaded"),
        (lambda file: (file.parents[1] / "model_index.json").unlink(), "no model_index.json"),
        (lambda file: shutil.rmtree(file.parents[1]), "no such folder"),
    ],
)
def test_unusable_weights_get_one_clear_error(weights, tmp_path, spoil, said):
    folder = shutil.copytree(weights, tmp_path / "weights")
    spoil(folder / "transformer/diffusion_pytorch_model.safetensors")
    with pytest.raises(BadInput, match=said):
        load_pipeline(tiny_settings(folder))


@pytest.fixture
def hub(weights, tmp_path, monkeypatch):
    """Stands in for the Hub, with a repository that also holds a pickle and a script."""
    from huggingface_hub.utils import filter_repo_objects

    source, cache = shutil.copytree(weights, tmp_path / "repository"), tmp_path / "cache"
    for name in ("transformer/model.bin", "tokenizer/custom.py"):
        (source / name).touch()

    def snapshot_download(repo_id, *, revision, allow_patterns):
        assert (repo_id, revision) == ("someone/tiny-vace", "v1")
        names = [path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file()]
        for name in filter_repo_objects(names, allow_patterns=allow_patterns):
            (cache / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source / name, cache / name)
        return str(cache)

    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot_download)
    return SimpleNamespace(source=source, fetched=lambda: {path.suffix for path in cache.rglob("*.*")})


def test_a_hub_id_fetches_only_safetensors_and_settings(hub, pipeline):
    loaded = load_pipeline(tiny_settings("someone/tiny-vace", revision="v1"))

    assert hub.fetched() == {".json", ".safetensors"}
    assert torch.equal(loaded.transformer.proj_out.weight, pipeline.transformer.proj_out.weight)


def test_another_kind_of_model_is_refused_before_its_weights_are_fetched(hub):
    (hub.source / "model_index.json").write_text('{"_class_name": "WanPipeline"}')
    with pytest.raises(BadInput, match="this is a WanPipeline"):
        load_pipeline(tiny_settings("someone/tiny-vace", revision="v1"))
    assert hub.fetched() == {".json"}


def test_with_no_gpu_nothing_is_fetched(hub, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(BadInput, match="needs a GPU"):
        load_pipeline(tiny_settings("someone/tiny-vace", revision="v1", device="cuda"))
    assert not hub.fetched()


@needs_cuda
@pytest.mark.parametrize(
    ("offload", "rests_on"), [("none", "cuda"), ("model", "cpu"), ("sequential", "meta")]
)
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1), ("bfloat16", 8)])
def test_a_gpu_makes_the_cpus_video_in_each_offloading_mode(
    weights, pipeline, offload, rests_on, precision, tolerance
):
    loaded = load_pipeline(tiny_settings(weights, device="cuda", offload=offload, precision=precision))
    clips, devices = {"top": numbered_clip(range(1, 15))}, set()
    loaded.transformer.proj_out.register_forward_hook(lambda _, __, out: devices.add(out.device.type))
    video, expected = (paint(one, clips, chunk_frames=9).videos["top"] for one in (loaded, pipeline))

    assert devices == {"cuda"}
    assert loaded.transformer.proj_out.weight.device.type == rests_on
    other = paint(pipeline, clips, RestyleRequest(seed=4), chunk_frames=9).videos["top"]
    error, between_seeds = (np.abs(one.astype(int) - expected).mean() for one in (video, other))
    assert error < min(tolerance, between_seeds / 2)


@needs_cuda
@pytest.mark.parametrize("tile_vae", [False, True])
def test_a_gpu_restyles_three_views_at_the_usual_size(weights, tile_vae):
    loaded = Spy(
        load_pipeline(tiny_settings(weights, device="cuda", precision="bfloat16", tile_vae=tile_vae))
    )
    clips = {key: numbered_clip(range(82), 240, 320) for key in ("top", "left_wrist", "right_wrist")}
    videos = paint(loaded, clips, resolution=480).videos

    assert [frames.shape for _, frames in loaded.calls] == [(45, 512, 672, 3), (45, 512, 672, 3)]
    assert [video.shape for video in videos.values()] == [(82, 240, 320, 3)] * 3
