from dataclasses import replace

import cv2
import numpy as np
import pytest

from foldline.craft.clip import Clip
from foldline.craft.small.egomotion import egomotion
from foldline.craft.small.plates import SIDE, cut_plates, still
from foldline.craft.small.scenery import dress
from foldline.datasets.labels import Label
from tests.craft.tabletop import HEIGHT, WIDTH, filmed

TABLE = np.array([140.0, 150, 140])


def blotches(count=16):
    colours = np.random.default_rng(0).integers(40, 220, (count, 12, 12, 3), np.uint8)
    return np.stack(
        [np.dstack([cv2.resize(one, (SIDE, SIDE)), np.full((SIDE, SIDE), 255, np.uint8)]) for one in colours]
    )


def dressed(clip, seed=0):
    return dress(clip, blotches(), TABLE, np.random.default_rng(seed))


@pytest.mark.parametrize(("turn", "slide"), [(1, 1), (0, 1), (1, 0), (0, 0)])
def test_the_cameras_motion_is_recovered_in_spite_of_what_rides_with_it(turn, slide):
    clip, truth = filmed(turn=turn, slide=slide)
    motion = egomotion(replace(clip, depth=clip.depth.round(3)))  # Side files hold millimetres.
    pixels = np.argwhere(clip.mask[0] == Label.TABLE)[None, :, ::-1].astype(float)
    found, true = (
        cv2.perspectiveTransform(pixels, np.linalg.inv(m[-1]) @ m[0]) for m in (motion.table, truth)
    )
    travel = np.median(np.linalg.norm(true - pixels, axis=2))
    assert np.median(np.linalg.norm(found - true, axis=2)) < 0.08 * travel + 1e-6
    assert motion.fixed == (turn == slide == 0)


def test_scenery_stays_on_the_table_as_the_camera_moves():
    clip, truth = filmed()
    frames = dressed(clip)
    back = np.linalg.inv(truth[0]) @ truth[-1]
    last, table = (
        cv2.warpPerspective(one, back, (WIDTH, HEIGHT))
        for one in (frames[-1], np.float32(clip.mask[-1] == Label.TABLE))
    )
    both = (table == 1) & (clip.mask[0] == Label.TABLE)
    followed, unmoved = (np.median(np.abs(one.astype(int) - frames[0])[both]) for one in (last, frames[-1]))
    assert followed < 0.25 * unmoved


@pytest.mark.parametrize("tilt", [0.9, 1.4])
def test_only_the_table_and_the_backdrop_change_and_each_seed_lays_them_anew(tilt):
    clip, _ = filmed(6, tilt=tilt)
    first, again, other = (dressed(clip, seed).astype(int) for seed in (0, 0, 1))
    work = clip.mask > Label.TABLE
    assert np.array_equal(first[work], clip.rgb[work])
    assert np.array_equal(first, again)
    for label in (Label.TABLE, Label.BACKGROUND):
        assert np.abs(first - other)[clip.mask == label].mean() > 10


def test_a_fixed_camera_sees_the_first_plate_where_the_real_one_did_under_the_renders_shadow():
    clip, _ = filmed(3, turn=0, slide=0)
    light = dressed(clip)[-1].mean(axis=2) / cv2.resize(blotches()[0, ..., :3], (WIDTH, HEIGHT)).mean(axis=2)
    assert light[30:60, :30] == pytest.approx(1, abs=0.15)
    assert np.median(light[82:, 102:]) == pytest.approx(0.7, abs=0.03)


def test_a_clip_that_gives_nothing_to_hold_on_to_is_left_alone():
    clip, _ = filmed(2)
    hidden, blind = (
        replace(clip, mask=np.full_like(clip.mask, Label.OBJECT)),
        replace(clip, depth=0 * clip.depth),
    )
    for one in (Clip(rgb=clip.rgb), replace(clip, depth=None), hidden, blind):
        assert np.array_equal(dressed(one), clip.rgb)


@pytest.mark.parametrize("part", [np.s_[:1], np.s_[:, 40:45, 3:10], np.s_[:, 50:51]])
def test_one_frame_or_a_tiny_picture_keeps_its_shape(part):
    clip, _ = filmed(3)
    small = Clip(rgb=clip.rgb[part], depth=clip.depth[part], mask=clip.mask[part])
    assert dressed(small).shape == small.rgb.shape


@pytest.mark.parametrize("moving", [False, True])
def test_plates_keep_the_clutter_and_lose_the_cloth_and_the_finger(moving):
    rng, videos = np.random.default_rng(0), []
    for _ in range(3):
        stills = np.full((10, 64, 64, 3), TABLE, np.uint8)
        for n, picture in enumerate(stills):
            if moving:  # The table slides by, lighter here and darker there, and the finger stays.
                picture[:] = TABLE + 50 * np.sin(np.arange(64) / 10 + 2 * n)[:, None]
            picture[2:10, (left := 9 * n * moving + 2) : left + 10] = 20, 60, 220
            y, x = rng.integers(20, 26, 2)
            picture[y : y + 20, x : x + 20] = 220, 40, 30
            picture[y + 6 : y + 12, x + 6 : x + 12] = TABLE
            picture[50:, (left := 28 if moving else 4 * n) : left + 9] = 230, 220, 20
        videos.append(np.stack([still(picture) for picture in stills]))
    for plates in cut_plates(videos, rng):
        red, _, blue = plates.pictures[..., :3].reshape(-1, 3).T.astype(int)
        assert not (red > blue + 40).any()
        assert (blue > red + 100).mean() > 0.01
        assert plates.table == pytest.approx(TABLE, abs=35 if moving else 1)


def test_fingers_that_open_and_close_are_cut_and_a_look_seen_once_gives_no_plates():
    def video(table):
        stills = np.zeros((12, 64, 64, 3), np.uint8)
        for n, picture in enumerate(stills):
            picture[:] = table + 50 * np.sin(np.arange(64) / 10 + 2 * n)[:, None]
            picture[52:, (left := 20 + 8 * (n % 3)) : left + 8] = 230, 220, 20
        return np.stack([still(picture) for picture in stills])

    *usual, odd = cut_plates([video(TABLE)] * 3 + [video(np.array([60, 80, 190]))], np.random.default_rng(0))
    assert len(odd.pictures) == 0
    for plates in usual:
        assert len(plates.pictures) > 0
        assert not (plates.pictures[..., 0].astype(int) > plates.pictures[..., 2].astype(int) + 40).any()


def test_a_finger_left_in_a_plate_is_not_laid_on_the_table():
    clip, _ = filmed()
    plates = np.full((4, SIDE, SIDE, 4), (*TABLE, 255), np.uint8)
    plates[:, 164:, 99:126, :3] = 255, 0, 0  # About where the render has its own.
    table = dress(clip, plates, TABLE, np.random.default_rng(0))[clip.mask == Label.TABLE].astype(int)
    assert (table[:, 0] - table[:, 1]).max() < 10
