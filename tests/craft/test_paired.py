"""The scenes are drawn here: a bar for an arm, which is green and has a stripe in the "real" frames."""

import cv2
import numpy as np
import pytest

from foldline.craft import CraftSettings
from foldline.craft.backend import RealPair, RestyleRequest
from foldline.craft.backends import backend_for
from foldline.craft.clip import Clip
from foldline.craft.paired import training
from foldline.craft.paired.model import PairedModel
from foldline.craft.small import training as steps
from foldline.datasets.episode import Label
from foldline.errors import BadInput

KEY, SKIN, GREEN = "observation.images.top", (205, 150, 120), (70, 170, 90)
TABLE = cv2.resize(np.random.default_rng(0).integers(90, 130, (8, 12, 1), np.uint8).repeat(3, 2), (96, 64))


@pytest.fixture(autouse=True, scope="module")
def small_steps():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(training.SIZES, "cpu", (12, 6, 32))
        yield


def render(left):
    rgb, mask = TABLE.copy(), np.full((64, 96), Label.TABLE, np.uint8)
    rgb[10:54, left : left + 14], mask[10:54, left : left + 14] = 190, Label.LEFT_ARM
    return Clip(
        rgb=np.array([rgb] * 3),
        depth=np.array([0.5 - 0.1 * (mask != Label.TABLE)] * 3, np.float32),
        mask=np.array([mask] * 3),
    )


def real(left, thumb=False):
    rgb = TABLE.copy()
    rgb[10:54, left : left + 14], rgb[10:54, left + 5 : left + 9] = GREEN, 20
    if thumb:
        rgb[40:54, left : left + 14] = SKIN
    return rgb


def pairs(picture, fixed=True):
    rng = np.random.default_rng(0)
    for number, left in enumerate(rng.integers(10, 70, 40).tolist()):
        yield RealPair(
            camera=KEY, episode=str(number // 8), fixed=fixed, render=render(left), real=picture(left, rng)
        )


def train(folder, given, count=150, **more):
    return training.train(given, CraftSettings(train_steps=count), folder, seed=0, threads=1, **more)


@pytest.fixture(scope="module")
def model(tmp_path_factory, small_steps):
    folder = tmp_path_factory.mktemp("paired") / "model"
    train(folder, pairs(lambda left, rng: real(left + rng.integers(-2, 3), thumb=True)), 350)
    return folder


def painted(folder, left, key=KEY, **settings):
    paint = backend_for(CraftSettings(**settings)).load(folder)
    return paint({key: render(left)}, RestyleRequest(seed=1)).videos[key].astype(int)


@pytest.mark.parametrize("steps", [1, 3])
def test_it_adds_colour_and_detail_in_the_renders_place_from_frames_that_are_out_of_line(model, steps):
    frame = painted(model, 41, sampling_steps=steps)[1]
    assert np.abs(frame[15:28, [43, 53]] - GREEN).mean() < 0.4 * np.abs(190 - np.array(GREEN)).mean()
    assert frame[15:28, 47:49].mean() < 80  # It is drawn at 190.


def test_it_does_not_paint_a_thumb_that_is_in_every_real_frame(model):
    red, green, _ = painted(model, 41)[1, 44:52, 43:53].mean(axis=(0, 1))
    assert red < green + 10


def test_a_fixed_cameras_background_is_left_as_it_is_and_a_still_scene_does_not_flicker(model):
    video = painted(model, 41)
    np.testing.assert_array_equal(video[1, :, :34], TABLE[:, :34])
    np.testing.assert_array_equal(video[0], video[2])


def test_a_camera_that_it_was_not_made_for_is_left_alone(model):
    np.testing.assert_array_equal(painted(model, 41, "other"), render(41).rgb)
    assert backend_for(CraftSettings()).left_alone(model, [KEY, "other"]) == ["other"]


def test_a_model_that_is_no_better_than_the_render_knows_it(tmp_path):
    def noisy(left, rng):
        return (render(left).rgb[1] + rng.normal(0, 1, (64, 96, 3))).round().astype(np.uint8)

    card, _ = train(tmp_path / "model", pairs(noisy), 20)
    assert card.scores[KEY].error > 0.97
    assert backend_for(CraftSettings()).left_alone(tmp_path / "model", [KEY]) == [KEY]


def test_interrupted_training_goes_on_to_the_same_weights(tmp_path, monkeypatch):
    def stop(done, total):
        if done == 5:
            raise KeyboardInterrupt

    monkeypatch.setattr(steps, "SNAPSHOT_STEPS", 4)
    given = list(pairs(lambda left, _: real(left)))[::4]
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "broken", given, 8, progress=stop)
    assert [train(tmp_path / name, given, 8)[1] for name in ("broken", "whole")] == [4, 0]
    assert len({(tmp_path / name / "weights.safetensors").read_bytes() for name in ("broken", "whole")}) == 1


def test_a_damaged_model_is_refused(model, tmp_path):
    (tmp_path / "model.json").write_text((model / "model.json").read_text())
    with pytest.raises(BadInput, match="safetensors is missing or damaged"):
        PairedModel.load(tmp_path)
