"""Finding a wrist camera's own fingers."""

from types import SimpleNamespace

import cv2
import numpy as np

from foldline.datasets import Episode
from foldline.real2sim.twin.grippers import find_gripper, gripper_masks
from foldline.real2sim.twin.model import Motion

TIPS, PARKED, ROWS = 80, 8, 48


def picture(opening, rng, parked):
    """Two dark wedges over a scene that changes. A parked hand faces the other arm, which is as dark."""
    scene = cv2.resize(rng.integers(110, 255, (6, 8, 3), np.uint8), (160, 120), interpolation=cv2.INTER_CUBIC)
    for side in (-1, 1):
        tip = 80 + side * round(30 * opening)
        cv2.fillPoly(scene, [np.array([(tip, TIPS), (tip, 119), (tip + side * 35, 119)])], (25, 25, 25))
    if parked:
        scene[10 : TIPS + 5, 68:92] = 25
    return scene


def found_in(pictures, openings):
    state = np.column_stack([0.1 * np.arange(ROWS), openings]).astype(np.float32)
    motion = Motion(Episode(name="0", task="", time=np.arange(ROWS) / 5, state=state, action=state))
    clip = SimpleNamespace(rows=np.arange(ROWS), picture=pictures.__getitem__)
    return find_gripper([(motion, clip)], [1], 0)


def test_the_other_arm_behind_a_parked_hand_is_not_taken_for_its_fingers():
    rng, openings = np.random.default_rng(0), np.repeat([0, 0.6, 0.9], [PARKED, 20, 20])
    pictures = np.array([picture(opening, rng, not opening) for opening in openings])
    masks = gripper_masks(pictures, found_in(pictures, openings))
    assert masks[:, 110].sum(axis=1).min() > 40 and not masks[:, : TIPS - 10].any()


def test_a_plain_table_and_a_rope_between_the_fingers_are_not_of_their_colours():
    """The fingers' own gloss changes more than such a table does."""
    rng, openings = np.random.default_rng(1), np.repeat([0.6, 0.9], ROWS // 2)
    pictures = np.full((ROWS, 120, 160, 3), (230, 170, 110), np.uint8)
    for scene, opening in zip(pictures, openings, strict=True):
        scene[:40] = np.uint8(np.multiply((230, 170, 110), rng.uniform(0.85, 1.05)))
        scene[45:100, 77:83] = 90, 110, 90
        for side, grey in ((-1, 25), (1, int(rng.integers(10, 50)))):
            tip = 80 + side * round(30 * opening)
            cv2.fillPoly(scene, [np.array([(tip, TIPS), (tip, 119), (tip + side * 35, 119)])], (grey,) * 3)
        scene[TIPS:, :80] += (scene[TIPS:, :80] > 100) * rng.integers(20, size=3, dtype=np.uint8)
    assert np.max(found_in(pictures, openings).colours) < 60
