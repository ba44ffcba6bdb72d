import itertools

import cv2
import numpy as np
import pytest

from foldline.datasets import CameraFormat
from foldline.errors import BadInput
from foldline.sim1.backgrounds import check_fingers, read_background
from foldline.sim1.cameras import CameraSettings
from foldline.sim1.fingers import finger_sheet
from foldline.sim1.render import Camera, Label, LookSettings, draw_look, look_at
from foldline.sim1.rigs import Rig, Setup
from foldline.sim1.rollout import Rollout
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.video import Shot, film, shot, stills


@pytest.mark.parametrize(("shape", "faded"), [("towel", True), ("t_shirt", False)])
def test_a_towels_underside_is_faded_and_a_shirts_back_is_not(shape, faded):
    rig, cloth = Rig("aloha"), Tabletop(shape=shape, width=0.3, length=0.3, vertices=15)
    shots = {
        "top": Shot(
            mount=None,
            camera=Camera(height=48, width=64, fovy_deg=40),
            pose=look_at((0, -0.1, 0.6), (0, 0, 0)),
        )
    }
    turned_over = cloth.positions() * (-1, 1, -1) + (0, 0, 0.02)
    usual, same = (
        next(
            stills(rig, cloth, draw_look(look, np.random.default_rng(0)), [(rig.start, turned_over)], shots)
        )["top"].rgb
        for look in (LookSettings(), LookSettings(fabric_back=("same",)))
    )
    assert np.array_equal(usual, same) != faded


def test_a_few_rows_are_drawn_with_the_wrinkles_that_they_have_in_the_whole_video():
    rig, cloth = Rig("aloha"), Tabletop(width=0.3, length=0.3, vertices=11)
    shapes = np.array([cloth.positions() * (k, 1, 1) for k in (1, 0.9, 0.9, 0.9, 1, 1)], np.float32)
    states, none = np.tile(rig.start, (6, 1)), np.zeros((6, 2), bool)
    rollout = Rollout(
        state=states, action=states, vertices=shapes, holding=none, settled=shapes[-1],
        still_holding=False, crossings=0, stopped="",
    )  # fmt: skip
    camera, look = (
        Camera(height=96, width=96, fovy_deg=30),
        draw_look(LookSettings(), np.random.default_rng(0)),
    )
    shots = {"top": Shot(mount=None, camera=camera, pose=look_at((0, -0.1, 0.6), (0, 0, 0)))}
    whole, few = (
        [f["top"].rgb for f in film(rig, cloth, look, rollout, shots, rows)] for rows in (slice(None), [0, 5])
    )
    np.testing.assert_array_equal(few, whole[::5])
    assert (few[0] != few[1]).any()


def test_learnt_fingers_replace_the_hand_and_move_between_their_pictures(tmp_path):
    sprites = np.zeros((2, 60, 80, 4), np.uint8)
    sprites[..., 1] = 200
    sprites[0, 30:, 20:40, 3] = sprites[1, 30:, 32:52, 3] = 255
    cv2.imwrite(str(tmp_path / "fingers.png"), finger_sheet(list(sprites))[..., ::-1])
    rig, cloth = Rig("so101", Setup(arms=1)), Tabletop(width=0.1, length=0.1, vertices=3)
    settings = CameraSettings(
        mount="arm_wrist", fingers=str(tmp_path / "fingers.png"), finger_openings=(0.2, 0.6)
    )
    shots = {"wrist": shot("wrist", settings, CameraFormat(height=60, width=80), rig)}
    instants = [(np.append(rig.start[:-1], opening), cloth.positions()) for opening in (0, 0.4, 1)]
    drawn = stills(rig, cloth, draw_look(LookSettings(), np.random.default_rng(0)), instants, shots)
    for frame, left in zip((frames["wrist"] for frames in drawn), (20, 26, 32), strict=True):
        columns = np.flatnonzero(frame.mask[50] == Label.LEFT_ARM)
        np.testing.assert_allclose(
            (columns.min(), columns.max(), len(columns)), (left, left + 19, 20), atol=1
        )
        np.testing.assert_allclose(frame.rgb[50, left + 10], (0, 200, 0), atol=3)
        assert 0.02 < frame.depth[50, left + 10] < 0.2


@pytest.mark.parametrize("count", [3, 9, 11])
def test_a_row_of_fingers_needs_an_opening_for_each_picture(tmp_path, count):
    path, size = str(tmp_path / "fingers.png"), CameraFormat(height=60, width=80)
    cv2.imwrite(path, finger_sheet(list(np.zeros((10, 30, 40, 4), np.uint8))))
    photo = read_background("cameras.wrist.fingers", path)
    right, wrong = (
        CameraSettings(fingers=path, finger_openings=np.linspace(0, 1, n).tolist()) for n in (10, count)
    )
    check_fingers("wrist", right, photo, size)
    with pytest.raises(BadInput, match=f"not a row of {count} "):
        check_fingers("wrist", wrong, photo, size)


def test_stills_take_an_instant_only_when_its_pictures_are_asked_for():
    rig, cloth, taken = Rig("aloha"), Tabletop(width=0.3, length=0.3, vertices=3), []

    def now():
        while True:
            taken.append(None)
            yield rig.start, cloth.positions()

    shots = {"wrist": Shot(mount="left_wrist", camera=Camera(height=8, width=8, fovy_deg=60))}
    drawn = stills(rig, cloth, draw_look(LookSettings(), np.random.default_rng(0)), now(), shots)
    assert [len(taken) for _ in itertools.islice(drawn, 3)] == [1, 2, 3]


def test_an_arm_does_not_flicker_as_it_moves_by_less_than_can_be_seen():
    rig, towel, rng = Rig("aloha"), Tabletop(width=0.3, length=0.3), np.random.default_rng(0)
    joints = rig.start + rng.normal(0, 0.4, (12, len(rig.start)))
    instants = [(row + nudge, towel.positions()) for row in joints for nudge in (0, 2e-6)]
    camera = Camera(height=240, width=320, fovy_deg=58)
    shots = {"top": Shot(mount=None, camera=camera, pose=look_at((0, -0.4, 0.75), (0, 0, 0)))}
    look = draw_look(LookSettings(quality="fast"), np.random.default_rng(0))
    frames = np.array([one["top"].rgb for one in stills(rig, towel, look, instants, shots)], int)
    assert (np.abs(frames[::2] - frames[1::2]).max(axis=3) > 8).sum() < 20
