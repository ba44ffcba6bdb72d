import subprocess
import sys

import cv2
import numpy as np
import pytest

from foldline.real2sim.sensors.video import Footage, find_dropped
from foldline.sim1.render import Frame, Label
from foldline.sim1.sensors import CameraFaults, CameraSensor

FPS = 20


def frame_of(rgb, depth=1.0, label=Label.TABLE):
    shape = rgb.shape[:2]
    return Frame(
        rgb=np.ascontiguousarray(rgb, np.uint8),
        nearness=np.full(shape, 1 / depth, np.float32),
        nearest=np.zeros(shape, np.int32),
        labels=np.array([label], np.uint8),
    )


def grey(level, size=(48, 64)):
    return frame_of(np.full((*size, 3), level))


def sensed(frames, **faults):
    return list(map(CameraSensor(CameraFaults(**faults), FPS), frames))


def texture(height=96, width=400):
    noise = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    return cv2.normalize(cv2.GaussianBlur(noise, (0, 0), 2), None, 0, 255, cv2.NORM_MINMAX)


def test_the_models_load_no_simulator_or_cluster():
    module = "foldline.real2sim.sensors.fit"
    code = f"import sys, {module}; assert not {{'taichi', 'ray', 'torch'}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_perfect_camera_hands_on_the_frame_itself():
    frame = grey(90)
    assert sensed([frame]) == [frame]


def test_latency_and_drops_take_depth_and_masks_with_the_picture():
    frames = [frame_of(np.full((4, 4, 3), n), 1 + n, n % 5) for n in range(250)]
    camera, rows = CameraSensor(CameraFaults(latency=0.14, dropped=0.3), FPS), []
    for given in frames:
        frame = camera(given)
        rows.append(row := int(frame.rgb[0, 0, 0]))
        assert (camera.shown, frame.mask[0, 0], frame.depth[0, 0]) == (row, row % 5, pytest.approx(1 + row))

    rows = np.array(rows)
    fresh = np.flatnonzero(np.diff(rows)) + 1
    assert (rows[:4] == 0).all() and (rows[fresh] == fresh - 3).all()
    assert 1 - len(fresh) / 246 == pytest.approx(0.3, abs=0.08)


def test_a_lost_frame_repeats_its_noise_too():
    pictures = [frame.rgb for frame in sensed([grey(128)] * 100, noise=5, dropped=0.5)]
    assert sum(map(np.array_equal, pictures, pictures[1:])) == pytest.approx(50, abs=15)


@pytest.mark.parametrize(
    ("faults", "expected"),
    # In sRGB, a tenth, a fifth and two fifths of white are levels 89, 124 and 170.
    [
        ({"exposure": 1}, (170, 170, 170)),
        ({"exposure": -1}, (89, 89, 89)),
        ({"exposure": 4}, (255, 255, 255)),
        ({"white_balance": 2}, (170, 124, 89)),
        ({"tint": 1, "exposure": 1 / 3}, (124, 170, 124)),
    ],
)
def test_gains_multiply_light(faults, expected):
    np.testing.assert_allclose(sensed([grey(124)], **faults)[0].rgb[0, 0], expected, atol=1)


def test_noise_has_its_size_and_clips_without_wrapping():
    middle, white = (sensed([grey(level)], noise=6)[0].rgb for level in (128, 255))
    assert (middle.mean(), middle.std()) == pytest.approx((128, 6), abs=0.2)
    assert white.min() > 220


def test_defocus_spreads_a_line_by_its_standard_deviation():
    line = np.zeros((16, 65, 3))
    line[:, 32] = 255
    profile = sensed([frame_of(line)], defocus=2)[0].rgb[8, :, 0]
    assert np.average((np.arange(65) - 32) ** 2, weights=profile) == pytest.approx(4, rel=0.1)


def test_an_open_shutter_averages_along_the_motion_and_leaves_a_still_scene():
    scene = texture()
    frames = [frame_of(scene[:, 8 * n : 8 * n + 128]) for n in (*range(1, 30), 29)]
    *moving, still = sensed(frames, shutter=7 / 8 / FPS)
    for n, frame in enumerate(moving[1:], 2):
        expected = cv2.blur(scene, (7, 1))[:, 8 * n : 8 * n + 128].astype(int)
        assert (
            np.abs(frame.rgb - expected)[:, 16:-16].mean() < 0.3 * np.abs(frames[n - 1].rgb - expected).mean()
        )
    np.testing.assert_array_equal(still.rgb, frames[-1].rgb)


def test_a_lower_jpeg_quality_loses_more_and_keeps_the_colours_order():
    frame = frame_of(texture() * np.array([1, 0.5, 0.2]))
    poor, good = (
        np.abs(sensed([frame], jpeg_quality=q)[0].rgb - frame.rgb.astype(int)).mean() for q in (10, 90)
    )
    assert 0 < good < poor / 2 < 10


def test_an_occluder_has_its_share_and_size_and_is_in_the_mask_and_depth():
    blue = frame_of(np.full((24, 32, 3), (0, 0, 255)))
    frames = [
        f for seed in range(80) for f in sensed([blue] * 40, occlusion=0.3, occlusion_size=0.2, seed=seed)
    ]
    hidden, reds = np.array([f.mask == Label.PROP for f in frames]), np.array([f.rgb[..., 0] for f in frames])

    assert np.mean([frame is not blue for frame in frames]) == pytest.approx(0.3, abs=0.07)
    assert 0.17 < hidden.mean(axis=(1, 2)).max() < 0.23
    np.testing.assert_array_equal(np.array([frame.depth for frame in frames]) == 0, hidden)
    assert reds[hidden].min() > 5 and reds[~hidden].mean() < 1
    assert (blue.mask == Label.TABLE).all()


@pytest.mark.parametrize("size", [(16, 16), (17, 301), (301, 16)])
def test_every_fault_together_repeats_with_its_seed_at_any_size(size):
    faults = {key: 0.5 for key in CameraFaults.model_fields if key != "seed"} | {
        "latency": 0.05,
        "jpeg_quality": 80,
    }
    frames = [frame_of(texture(320)[n : n + size[0], : size[1]]) for n in range(8)]
    first, again, other = (np.array([f.rgb for f in sensed(frames, **faults, seed=s)]) for s in (1, 1, 2))

    assert first.shape == (8, *size, 3) and first.dtype == np.uint8
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_a_pause_is_no_dropped_frame_and_a_repeat_is():
    def dropped(steps):
        greys = np.cumsum(np.tile(steps, 10))[:, None, None] * np.ones((1, 4, 4), np.float32)
        return find_dropped(Footage(greys=greys, mean=np.zeros((4, 4, 3)), noise=0))

    assert dropped([12, 12, 12, 8, 4, 1, 4, 8, 12, 12]) == 0
    assert dropped([12, 12, 12, 12, 12, 0, 24, 12, 12, 12]) == pytest.approx(0.1, abs=0.005)
