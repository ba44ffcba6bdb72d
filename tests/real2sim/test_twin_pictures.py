import cv2
import numpy as np
import pytest
from skimage.data import astronaut

from foldline.real2sim.sensors.video import find_jpeg_quality
from foldline.real2sim.twin.backgrounds import lasting, settled
from foldline.real2sim.twin.faces import without_faces
from foldline.real2sim.twin.fingers import as_when_carrying, of_like_size, sprite_of, within_the_others
from foldline.real2sim.twin.room import filled_round
from foldline.real2sim.twin.texture import Unwrapped, evenly_lit, lay_over, with_repeats
from foldline.sim1.sensors.camera import compressed

SKIN = (205, 150, 120)


def blobs(shape, seed=0, size=3, contrast=40):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).standard_normal((*shape, 3)), (0, 0), size)
    return (140 + contrast * noise / noise.std()).clip(0, 255).astype(np.uint8)


def apart(first, second):
    return np.abs(first.astype(int) - second)


def test_a_background_has_nothing_that_came_and_went_nor_a_shadow():
    room = blobs((120, 160), contrast=6)
    episodes = np.array([room] * 2)
    episodes[0, 20:50, 20:50], episodes[1, 70:100, 100:130] = (200, 30, 30), (20, 20, 20)
    episodes[0, 70:110, 20:60] = 0.7 * room[70:110, 20:60]
    assert np.quantile(apart(lasting(episodes, np.ones((2, 120, 160), bool)), room), 0.99) < 6


def test_someone_who_sits_in_view_throughout_is_not_in_the_background():
    room, rng = blobs((120, 160), contrast=6), np.random.default_rng(0)
    frames, person = np.array([room] * 20), blobs((50, 36), 1, 1.5, 50)
    person[:20] = cv2.addWeighted(person[:20], 0.5, np.full((20, 36, 3), SKIN, np.uint8), 0.5, 0)
    for frame, (top, left) in zip(frames, rng.integers((37, 97), (44, 104), (20, 2)), strict=True):
        frame[top : top + 50, left : left + 36] = person
    picture, known = settled(frames, np.zeros(frames.shape[:3], bool))
    assert known[42:88, 102:134].mean() < 0.03 and known[:, :80].all()
    assert apart(lasting(picture[None], known[None]), room).max() < 35


@pytest.mark.parametrize(("light", "turned"), [(1, 0), (0.25, 0), (1, -112)])
def test_a_face_that_stays_in_view_is_painted_over_even_in_dim_light_or_across_a_panoramas_seam(
    light, turned
):
    portrait = np.uint8(light * astronaut()[::2, ::2])
    found = np.roll(without_faces(np.roll(portrait, turned, axis=1), panorama=bool(turned)), -turned, axis=1)
    before, after = (
        np.abs(np.diff(one[45:80, 95:130].mean(axis=2), axis=0)).mean() for one in (portrait, found)
    )
    assert after < 0.15 * before and np.array_equal(found[150:], portrait[150:])


def test_a_face_at_one_side_of_a_flat_picture_leaves_the_other_side_alone():
    portrait = astronaut()[::2, 160::2]
    changed = (without_faces(portrait) != portrait).any(axis=(0, 2))
    assert changed[:50].all() and not changed[100:].any()


def test_neither_a_faint_grain_nor_a_blue_pattern_is_taken_for_a_face():
    pattern = astronaut()[::2, ::2].mean(axis=2, keepdims=True)
    for picture in map(np.uint8, ((190, 150, 100) + 0.08 * pattern, (0.5, 0.7, 1) * pattern)):
        assert np.array_equal(without_faces(picture), picture)


def test_fingers_are_learnt_without_the_thumb_that_holds_them():
    finger = np.zeros((120, 160), np.uint8)
    cv2.fillConvexPoly(finger, np.array([(30, 119), (80, 50), (130, 119)]), 1)
    frames = np.array([blobs((120, 160), seed) * np.uint8([0, 1, 1]) for seed in range(8)])
    frames[:, finger > 0] = (90, 50, 170)
    masks = np.array([finger > 0] * 8)
    frames[:7, 100:, 68:92], masks[:7, 100:, 68:92] = SKIN, False
    sprite = sprite_of(frames, masks)
    assert ((sprite[..., 3] > 127) != (finger > 0)).mean() < 0.01
    assert apart(sprite[sprite[..., 3] > 127, :3], (90, 50, 170)).max() < 12


def closed_fingers():
    fingers = np.zeros((240, 320), np.uint8)
    cv2.fillConvexPoly(fingers, np.array([(70, 239), (160, 150), (250, 239)]), 1)
    cv2.fillConvexPoly(fingers, np.array([(148, 239), (160, 175), (172, 239)]), 0)
    return fingers > 0


def test_a_wooden_table_between_closed_fingers_is_not_taken_for_a_thumb():
    fingers, frames = closed_fingers(), np.full((4, 240, 320, 3), SKIN, np.uint8)
    frames[:, fingers] = 30
    opaque = sprite_of(frames, np.array([fingers] * 4))[..., 3] > 127
    assert not opaque[220:, 157:164].any() and (opaque != fingers).mean() < 0.005


def test_what_is_dark_behind_parked_fingers_is_told_from_them_by_the_frames_in_which_they_carry():
    fingers = closed_fingers()
    parked, carrying = np.array([fingers] * 5), np.array([fingers] * 20)
    parked[:, 135:160, 135:185] = True
    carrying[:16, :180] = False  # The cloth mostly hides their tips,
    carrying[0, 100:160] = True  # and once they pass something dark.
    assert (as_when_carrying(parked, carrying) == fingers).all()
    carrying[:, :215] = False
    assert np.array_equal(as_when_carrying(parked, carrying), parked)


def test_a_picture_of_the_fingers_that_took_in_what_was_behind_them_is_left_out():
    def sprites(*widths):
        return {
            k / 10: np.full((1, 100, 4), 255) * (np.arange(100) < w)[:, None] for k, w in enumerate(widths)
        }

    assert list(of_like_size(sprites(80, 40, 38, 30, 22, 14))) == [0.1, 0.2, 0.3, 0.4, 0.5]
    assert list(of_like_size(sprites(80, 70, 30, 30, 30, 30))) == [0.2, 0.3, 0.4, 0.5]
    assert len(of_like_size(sprites(40, 10, 40, 40))) == 4 and len(of_like_size(sprites(40))) == 1


def test_what_lies_beyond_the_closed_fingers_tips_is_cut_off():
    sprites = {gap / 40: np.zeros((120, 160, 4), np.uint8) for gap in (0, 10, 20, 40)}
    for opening, one in sprites.items():
        gap = round(40 * opening)
        one[80:, 60 - gap : 80 - gap] = one[80:, 80 + gap : 100 + gap] = 255
    true = {opening: one[..., 3].copy() for opening, one in sprites.items()}
    sprites[0][60:78, 70:90] = 255
    assert all(np.array_equal(one[..., 3], true[key]) for key, one in within_the_others(sprites).items())


def test_a_closer_frame_replaces_a_blurred_one_in_that_ones_light():
    cloth, close = blobs((200, 200), size=1.5), np.zeros((200, 200), np.float32)
    close[40:160, 40:160] = 1
    found = Unwrapped(picture=cv2.GaussianBlur(cloth, (0, 0), 3), detail=np.full((200, 200), 0.2, np.float32))
    lay_over(found, Unwrapped(picture=(0.6 * cloth).astype(np.uint8), detail=close))
    assert (
        apart(found.picture, cloth)[50:150, 50:150].mean() < 6 < 15 < apart(found.picture, cloth)[:30].mean()
    )


def test_a_print_fills_what_is_unseen_and_sharpens_what_is_blurred():
    whole, detail = np.tile(blobs((56, 56), size=2), (4, 4, 1)), np.ones((224, 224), np.float32)
    picture = whole.copy()
    picture[:, 130:], detail[:, 130:] = cv2.GaussianBlur(whole, (0, 0), 1.5)[:, 130:], 0.3
    picture[170:, :60], detail[170:, :60] = 0, 0
    mended = apart(with_repeats(Unwrapped(picture=picture, detail=detail)), whole)
    assert mended[175:, :55].mean() < 3
    assert mended[:, 150:].mean() < 0.5 * apart(picture, whole)[:, 150:].mean()


def test_shading_is_taken_out_of_a_texture_and_its_stripes_are_not():
    stripes = (
        np.where(np.arange(240) // 8 % 2, 220, 80).astype(np.uint8)[None, :, None].repeat(240, 0).repeat(3, 2)
    )
    shaded = (stripes * np.linspace(0.72, 1, 240)[:, None, None]).astype(np.uint8)
    even = evenly_lit(shaded, np.ones((240, 240), bool))[30:-30]
    assert np.ptp(even[:, 108]) < 8 and 2.6 < even[:, 108].mean() / even[:, 100].mean() < 2.9


def test_the_quality_of_a_cameras_jpeg_is_found_and_none_is_invented():
    pictures = [blobs((120, 160), seed, 2.5, 15) for seed in range(4)]
    assert np.isnan(find_jpeg_quality(pictures))
    for quality in (35, 60):
        assert abs(find_jpeg_quality([compressed(each, quality) for each in pictures]) - quality) <= 10


def test_the_wall_behind_an_arm_is_filled_from_its_sides_and_not_from_the_table():
    across, down = np.meshgrid(*[np.linspace(-1, 1, 768)] * 2)
    out, table, wall = np.hypot(across, down), (200, 150, 90), (70, 60, 80)
    room = np.where(out[..., None] < 0.47, table, wall).astype(np.uint8)
    behind = (across > 0.44) & (np.abs(down) < 0.08)
    filled = filled_round(room * ~behind[..., None], ~behind)
    assert apart(filled[behind & (out > 0.52)], wall).max() < 20
    assert np.array_equal(filled[out < 0.4], room[out < 0.4])
