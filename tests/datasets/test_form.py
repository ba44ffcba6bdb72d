"""An export is declared as its reference is, wherever that is valid."""

import json
from dataclasses import replace

import numpy as np
import pytest

from foldline.datasets import CameraFormat, form_of, open_dataset, save_episode, write_lerobot, write_video
from foldline.datasets.lerobot.features import plain_form
from tests.factories import CAMERA, make_episode, make_schema, read_barcode

SCHEMA = make_schema()
USUAL = plain_form(SCHEMA).features


def reference(folder, changes, schema=SCHEMA, **fields):
    form = plain_form(schema)
    features = {
        key: {**form.features.get(key, {}), **changes.get(key, {})} for key in [*changes, *form.features]
    }
    write_lerobot(folder, replace(form, features=features), [make_episode(schema=schema, **fields)])
    return open_dataset(folder)


def export(folder, like):
    form = form_of(like.schema, like)
    assert form_of(form.schema, like) == form
    write_lerobot(folder, form, [make_episode(1, schema=form.schema), like.episodes[0]])
    return form, open_dataset(folder)


@pytest.mark.parametrize(
    "changes",
    [
        {"action": {"names": {"motors": ["a", "b", "c"]}}, "observation.state": {"names": None, "fps": 10}},
        {"action": {"names": [["a", "b", "c"]], "dtype": "float64"}, "timestamp": {"dtype": "float64"}},
        {CAMERA: {"shape": [3, 32, 64], "names": ["channel", "height", "width"]}},
        {CAMERA: {"info": USUAL[CAMERA]["info"] | {"video.pix_fmt": "yuv444p", "video.crf": 30}}},
    ],
)
def test_valid_features_are_kept_to_the_letter(tmp_path, changes):
    like = reference(tmp_path / "real", changes)
    form, exported = export(tmp_path / "out", like)
    assert form.exact and not form.repairs
    assert json.dumps(exported.features) == json.dumps(like.features)
    assert read_barcode(exported.episodes[0].videos[CAMERA].read([3])[0]) == 1003


@pytest.mark.parametrize(
    ("key", "change", "cause"),
    [
        (CAMERA, {"names": None}, "does not name its three axes"),
        (CAMERA, {"names": ["height", "width", "rgb"]}, "does not fit the pictures"),
        (CAMERA, {"info": {"video.codec": "av1"}}, "gives video.codec as av1"),
        ("action", {"shape": []}, "declares shape []"),
        ("index", {"dtype": "float32"}, "declares it as float32"),
    ],
)
def test_an_invalid_feature_is_repaired_and_named(tmp_path, key, change, cause):
    like = reference(tmp_path, {"observation.state": {"names": None}})
    form = form_of(like.schema, replace(like, features={**like.features, key: {**USUAL[key], **change}}))
    assert form.features == {**like.features, key: USUAL[key]} and not form.exact
    (repair,) = form.repairs
    assert repair.startswith(key) and cause in repair


def test_a_feature_is_kept_only_if_synthetic_episodes_can_have_what_real_ones_do(tmp_path):
    episode, noise = make_episode(), np.random.default_rng(0).normal(size=(9, 3))
    speeds = np.gradient(episode.state, episode.time, axis=0)
    recorded = {
        "observation.velocity": speeds + 0.01 * noise,
        "observation.velocity_deg": np.degrees(speeds),
        "observation.effort": noise,
        "base_action": np.full((9, 2), 7.0),
        "next.done": np.arange(9)[:, None] == 8,
        "next.reward": np.zeros((9, 1)),
    }
    declared = {k: {"dtype": "float32", "shape": [v.shape[1]], "names": None} for k, v in recorded.items()}
    form, exported = export(tmp_path / "out", reference(tmp_path / "real", declared, extras=recorded))
    made, real = exported.episodes

    assert (
        made.extras.keys()
        == real.extras.keys()
        == recorded.keys() - {"observation.effort", "observation.velocity_deg"}
    )
    assert not form.exact and "observation.effort is left out" in " ".join(form.repairs)
    assert made.extras["next.done"].tolist() == [0] * 8 + [1] and not made.extras["next.reward"].any()
    assert (made.extras["base_action"] == 7).all()
    np.testing.assert_allclose(
        made.extras["observation.velocity"], np.gradient(made.state, 0.1, axis=0), atol=1e-5
    )
    np.testing.assert_allclose(
        real.extras["observation.velocity"], recorded["observation.velocity"], atol=1e-6
    )


def test_embedded_images_stay_embedded_and_lose_nothing(tmp_path):
    schema = make_schema(cameras={CAMERA: CameraFormat(height=33, width=65, codec="image")})
    form, exported = export(tmp_path / "out", reference(tmp_path / "real", {}, schema))
    assert form.exact and exported.schema == schema and not (tmp_path / "out/videos").exists()
    expected = make_episode(1, schema=schema).videos[CAMERA].read()
    np.testing.assert_array_equal(exported.episodes[0].videos[CAMERA].read(), expected)


@pytest.mark.parametrize(("codec", "error"), [("image", 0), ("hevc", 20)])
def test_a_run_keeps_its_episodes_in_the_references_codec(tmp_path, codec, error):
    frames = np.random.default_rng(0).integers(100, 120, (3, 64, 64, 3), np.uint8)
    video = write_video(tmp_path / "rendered.mp4", frames, 10, codec)
    save_episode(tmp_path / "kept", make_episode(length=3, videos={CAMERA: video}), 10)
    assert (tmp_path / "kept/camera-0.mp4").read_bytes() == video.path.read_bytes()
    assert np.abs(video.read().astype(int) - frames).max() <= error


@pytest.mark.parametrize(
    ("name", "repairs"),
    [
        ("lerobot_samples/v21_cr5", ()),
        ("lerobot_samples/v30_so101_no_video", ()),
        (
            "so101_cloth_fold",
            ("does not write mpeg4", "timestamp, frame_index, episode_index, index, task_index"),
        ),
        ("lerobot_samples/v20_gr00t_simulated", ("frame_index",)),
    ],
)
def test_recordings_are_matched_or_repaired(shared, name, repairs):
    like = open_dataset(shared(f"data/{name}"))
    form = form_of(like.schema, like)
    assert form.exact == (form.features == like.features) == (not repairs)
    assert all(repair in " ".join(form.repairs) for repair in repairs)
    assert (form.schema.state_names, list(form.schema.cameras)) == (
        like.schema.state_names,
        [*like.schema.cameras],
    )
