import numpy as np
import pytest

from foldline.craft import Restyler
from foldline.craft.clip import Clip
from foldline.craft.gate import check_clip
from foldline.craft.small.checkpoint import load_model
from foldline.errors import BadInput
from tests.craft.scenes import DARK_REFERENCE, REFERENCE, RENDER, cloth_masks, paint, surface_colours
from tests.craft.tabletop import filmed
from tests.factories import barcodes, read_barcode

MASKS = cloth_masks(100, length=10, height=45, width=61)
FRAMES = paint(MASKS, RENDER)


@pytest.mark.parametrize(
    ("length", "height", "width"), [(1, 32, 64), (2, 37, 83), (29, 21, 49), (57, 9, 130)]
)
def test_frame_n_out_belongs_to_frame_n_in(restyler, length, height, width):
    numbers = [0x0F0F ^ (37 * n) for n in range(length)]
    frames = barcodes(numbers, height, width)
    frames.flags.writeable = False  # As Ray delivers them.
    restyled = restyler.restyle(frames, "top", seed=0)
    assert (restyled.shape, restyled.dtype) == (frames.shape, np.uint8)
    bars = restyled[:, : height // 2].mean(axis=3)
    halfway = (bars.min() + bars.max()) / 2
    assert [
        read_barcode(255 * (frame.mean(axis=2, keepdims=True) > halfway)) for frame in restyled
    ] == numbers


@pytest.mark.parametrize(("camera", "look"), [("top", REFERENCE), ("dark", DARK_REFERENCE)])
def test_surfaces_come_nearer_their_cameras_colours_than_colour_matching_brings_them(restyler, camera, look):
    real = paint(MASKS, look)
    matched = (FRAMES - FRAMES.mean((0, 1, 2))) / (FRAMES.std((0, 1, 2)) + 1e-6) * real.std((0, 1, 2))
    matched += real.mean((0, 1, 2))
    restyled = restyler.restyle(FRAMES, camera, seed=0)
    plain, by_matching, by_model = (
        np.linalg.norm(surface_colours(frames, MASKS) - look, axis=1).mean()
        for frames in (FRAMES, matched, restyled)
    )
    assert by_model < 0.5 * min(plain, by_matching)


def test_outlines_stay_on_the_same_pixels(restyler):
    restyled = restyler.restyle(FRAMES, "top", seed=0)
    distances = np.linalg.norm(restyled[..., None, :] - surface_colours(restyled, MASKS), axis=-1)
    assert np.array_equal(distances.argmin(axis=-1), MASKS)


def test_a_still_scene_stays_still(restyler):
    restyled = restyler.restyle(np.repeat(FRAMES[:1], 35, axis=0), "top", seed=0)
    assert np.ptp(restyled, axis=0).max() <= 1


def test_the_table_does_not_flicker_as_the_cloth_moves(restyler):
    table = restyler.restyle(FRAMES, "top", seed=0)[:, ~MASKS.any(axis=0)].astype(int)
    assert np.abs(np.diff(table, axis=0)).mean() < 1


@pytest.mark.parametrize("chunk", [1, 4])
def test_chunking_changes_no_pixel_beyond_rounding(trained, monkeypatch, chunk):
    # The toy model makes so little of its farthest neighbours that their loss would pass for rounding.
    model = load_model(trained[0])
    for layer in model.network.temporal:
        layer.across.weight.data *= 5
    restyler = Restyler(model)
    blocks = np.random.default_rng(0).integers(0, 256, (10, 3, 4, 3), np.uint8)
    frames = blocks.repeat(11, axis=1).repeat(11, axis=2)
    whole = restyler.restyle(frames, "top", seed=0).astype(int)
    monkeypatch.setattr("foldline.craft.small.sampling.CHUNK_FRAMES", chunk)
    change = np.abs(restyler.restyle(frames, "top", seed=0) - whole)
    assert change.max() <= 1
    assert (change > 0).mean() < 1e-3


def test_a_seed_repeats_its_look_and_another_gives_another(restyler):
    first, again, other = (restyler.restyle(FRAMES, "top", seed=seed).astype(int) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert np.abs(first - other).mean() > 1


def test_views_restyled_together_agree_on_the_cloth(restyler):
    close_up = ~cloth_masks(
        101, length=4, height=40, width=40
    )  # Mostly cloth, where the other is mostly table.
    clips = {"dark": Clip(rgb=paint(close_up, RENDER)), "top": Clip(rgb=FRAMES)}

    def disagreement(videos):
        assert [(key, video.shape) for key, video in videos.items()] == [
            (k, c.rgb.shape) for k, c in clips.items()
        ]
        return np.abs(surface_colours(videos["top"], MASKS) - surface_colours(videos["dark"], close_up)).max()

    apart = {key: restyler.restyle(clip.rgb, key, seed=0) for key, clip in clips.items()}
    assert disagreement(restyler.restyle_views(clips, seed=0)) < 0.25 * disagreement(apart)


def test_a_stored_models_cut_outs_are_never_pasted_into_a_clip(released):
    clip, _ = filmed()
    restyler = Restyler.load(folder := released / "run/model")
    (camera,) = restyler.cameras
    restyled = restyler.restyle_views({camera: clip}, seed=0)[camera]
    (folder / "scenery.png").unlink()
    assert np.array_equal(restyled, Restyler.load(folder).restyle(clip.rgb, camera, seed=0))
    assert check_clip(clip, restyled).reason is None


def test_a_gpu_is_used_only_when_it_is_asked_for(trained, monkeypatch):
    expected = Restyler.load(trained[0], "cpu").restyle(FRAMES, "top", seed=0)
    with monkeypatch.context() as patch:
        patch.setattr("torch.cuda.is_available", lambda: True)
        assert np.array_equal(Restyler.load(trained[0]).restyle(FRAMES, "top", seed=0), expected)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(BadInput, match="--device cuda"):
        Restyler.load(trained[0], "cuda")


def test_later_sampling_steps_revise_the_first(restyler):
    one, three = (restyler.restyle(FRAMES, "top", seed=0, sampling_steps=n).astype(int) for n in (1, 3))
    assert np.abs(one - three).max() > 2
    assert np.array_equal(three, restyler.restyle(FRAMES, "top", seed=0))


def test_a_camera_that_had_no_video_takes_after_another(restyler):
    colours = surface_colours(restyler.restyle(FRAMES, "unplugged", seed=0), MASKS)
    assert min(np.abs(colours - look).mean() for look in (REFERENCE, DARK_REFERENCE)) < 20


@pytest.mark.parametrize(("level", "side"), [(0, 16), (255, 16), (90, 1)])
def test_a_blank_render_takes_the_references_mean_colour(restyler, level, side):
    restyled = restyler.restyle(np.full((2, side, side, 3), level, np.uint8), "top", seed=0)
    assert np.abs(restyled - paint(MASKS, REFERENCE).mean(axis=(0, 1, 2))).mean() < 25


def test_an_unknown_camera_is_told_the_known_ones(restyler):
    with pytest.raises(BadInput, match="top, dark, unplugged"):
        restyler.restyle(FRAMES, "wrist", seed=0)


@pytest.mark.parametrize("frames", [FRAMES[0], FRAMES[:0], FRAMES[..., :1], FRAMES / 255])
def test_what_is_not_rgb_video_is_refused(restyler, frames):
    with pytest.raises(ValueError, match=r"uint8 \[T, H, W, 3\]"):
        restyler.restyle(frames, "top", seed=0)
