"""Drawn scenes, whose faults have known sizes, and then a quick version of scripts/check_gate.py."""

from dataclasses import astuple, replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from foldline.craft.clip import Clip
from foldline.craft.gate import REASONS, GateSettings, check_clip
from foldline.datasets.episode import Label

HEIGHT, WIDTH, LENGTH = 120, 160, 24
ROWS = np.arange(LENGTH)


def texture(rng):
    blobs = cv2.GaussianBlur(rng.normal(size=(HEIGHT, WIDTH)), (0, 0), 2)
    return (10 * blobs / blobs.std())[..., None]


def scene(look=0, *, wrist=False, cloth_by=0, arm_by=0, erased=None, stuck=None, white=False):
    """A fixed camera sees the arm move 2 px a frame. On a wrist, it sees the table and cloth move instead."""
    rng = np.random.default_rng(look)
    colours = rng.permutation([(190, 60, 60), (60, 190, 60), (60, 60, 190)])
    surfaces = [colour + texture(rng) for colour in colours]
    if white:
        surfaces[:2] = np.full((2, HEIGHT, WIDTH, 3), 250)
    rgb, mask = np.zeros((LENGTH, HEIGHT, WIDTH, 3), np.uint8), np.zeros((LENGTH, HEIGHT, WIDTH), np.uint8)
    depth = np.zeros(mask.shape, np.float32)
    for row in ROWS:
        pan, reach = (2 * row, 0) if wrist else (0, 2 * row)
        cloth, arm = 30 + pan + cloth_by, 50 + reach + arm_by
        layers = (
            (Label.TABLE, np.s_[:, :], pan),
            (Label.OBJECT, np.s_[10:65, cloth : cloth + 60], pan),
            (Label.LEFT_ARM, np.s_[80:, arm : arm + 25], reach),
        )
        for (label, where, slide), surface in zip(layers, surfaces, strict=True):
            if label != erased:
                rgb[row][where] = np.roll(surface, 0 if label == stuck else slide, axis=1)[where].clip(0, 255)
                mask[row][where], depth[row][where] = label, 1 - 0.05 * label - 0.001 * pan
    return Clip(rgb=rgb, depth=depth, mask=mask)


@pytest.mark.parametrize("wrist", [False, True])
def test_another_look_passes_with_no_error(wrist):
    result = check_clip(scene(wrist=wrist), scene(1, wrist=wrist).rgb)
    assert result.reason is None
    assert result.gripper_error_px == result.object_error_px == 0
    assert result.time_offset_frames == pytest.approx(0, abs=0.2)
    assert (result.background_motion is not None) == wrist


@pytest.mark.parametrize("zoom", [1, 3])
def test_an_outline_error_is_in_the_clips_own_pixels_and_names_the_part(zoom):
    def large(array):
        return array.repeat(zoom, axis=1).repeat(zoom, axis=2)

    render = Clip(rgb=large(scene(wrist=True).rgb), mask=large(scene(wrist=True).mask))
    arm = check_clip(render, large(scene(1, wrist=True, arm_by=5).rgb))
    assert (arm.reason, arm.object_error_px) == ("gripper_moved", 0)
    assert arm.gripper_error_px == pytest.approx(5 * zoom, rel=0.1)


def test_a_moved_object_fails_until_the_limit_allows_it():
    render, moved = scene(), scene(1, cloth_by=-6).rgb
    result = check_clip(render, moved)
    assert (result.reason, result.gripper_error_px) == ("object_moved", 0)
    assert result.object_error_px == pytest.approx(6, abs=1)
    assert check_clip(render, moved, GateSettings(max_outline_error=0.05, min_outline_found=0)).reason is None


@pytest.mark.parametrize("late", [-3, -1, 1, 2, 3])
@pytest.mark.parametrize("wrist", [False, True])
def test_a_time_offset_is_recovered_with_its_sign(late, wrist):
    result = check_clip(scene(wrist=wrist), scene(1, wrist=wrist).rgb[np.clip(ROWS - late, 0, LENGTH - 1)])
    assert result.time_offset_frames == pytest.approx(late, abs=0.3)
    assert result.reason == ("out_of_time" if abs(late) > 1 else None)


@pytest.mark.parametrize("stop", [0, LENGTH // 2])
def test_a_clip_that_stops_is_frozen(stop):
    assert check_clip(scene(), scene(1).rgb[np.minimum(ROWS, stop)]).reason == "frozen"


@pytest.mark.parametrize(
    ("label", "wrist", "reason"),
    [(Label.OBJECT, False, "object_missing"), (Label.LEFT_ARM, True, "gripper_missing")],
)
def test_what_is_erased_is_missing(label, wrist, reason):
    assert check_clip(scene(wrist=wrist), scene(1, wrist=wrist, erased=label).rgb).reason == reason


@pytest.mark.parametrize(
    ("label", "reason"), [(Label.OBJECT, "object_motion"), (Label.TABLE, "background_motion")]
)
def test_a_texture_that_sticks_to_a_wrist_picture_fails_though_every_outline_is_right(label, reason):
    assert check_clip(scene(wrist=True), scene(1, wrist=True, stuck=label).rgb).reason == reason


def test_flicker_is_the_jump_in_levels_and_a_slow_fade_is_none():
    rgb, by_row = scene(1).rgb, ROWS.astype(np.uint8)[:, None, None, None]
    result = check_clip(scene(), rgb + 8 * (by_row % 2))
    assert (result.reason, result.flicker) == ("flicker", pytest.approx(8, abs=0.5))
    assert check_clip(scene(), rgb + by_row).flicker == pytest.approx(0, abs=0.5)


def test_a_pattern_drawn_afresh_in_each_frame_flickers_and_grain_does_not():
    render, rng = scene(), np.random.default_rng(0)
    patterns = np.stack([1.5 * texture(rng) for _ in ROWS]) * (render.mask == Label.OBJECT)[..., None]
    grain = rng.normal(0, 10, render.rgb.shape)
    boiling, grainy = ((render.rgb + change).clip(0, 255).astype(np.uint8) for change in (patterns, grain))
    assert (check_clip(render, boiling).reason, check_clip(render, grainy).reason) == ("flicker", None)


def painted(where, colour):
    rgb = scene(1).rgb
    rgb[:, *where] = colour
    return rgb


def in_a_room():
    """The table is a cluttered photo, which the mask knows nothing of."""
    clip, rng = scene(), np.random.default_rng(0)
    room = rng.integers(40, 200, (HEIGHT // 10, WIDTH // 10, 1)) + rng.integers(30, size=(1, WIDTH // 10, 3))
    room = room.astype(np.uint8).repeat(10, axis=0).repeat(10, axis=1)
    return replace(clip, rgb=np.where((clip.mask == Label.TABLE)[..., None], room, clip.rgb))


ON_TABLE, ON_CLOTH, YELLOW = np.s_[25:45, 115:135], np.s_[25:45, 50:70], (240, 230, 20)


@pytest.mark.parametrize("where", [ON_TABLE, ON_CLOTH])
@pytest.mark.parametrize("zoom", [1, 2])
def test_an_added_thing_is_measured_in_the_clips_own_pixels_and_fails_until_the_limit_allows_it(where, zoom):
    rgb, mask, added = (
        array.repeat(zoom, axis=1).repeat(zoom, axis=2)
        for array in (scene().rgb, scene().mask, painted(where, YELLOW))
    )
    result = check_clip(Clip(rgb=rgb, mask=mask), added)
    assert (result.reason, result.added_object_px) == ("added_object", pytest.approx(20 * zoom, rel=0.15))
    assert check_clip(Clip(rgb=rgb, mask=mask), added, GateSettings(max_added_object=0.2)).reason is None


def test_a_thing_added_to_a_cluttered_room_fails_and_the_rooms_own_things_do_not():
    render = in_a_room()
    restyled = 255 - render.rgb[..., ::-1]
    assert check_clip(render, restyled).reason is None
    restyled[:, *ON_TABLE] = YELLOW
    assert check_clip(render, restyled).reason == "added_object"


def test_a_thing_that_does_not_last_is_not_an_added_object():
    rgb = scene(1).rgb
    rgb[8:12, *ON_TABLE] = YELLOW
    assert check_clip(scene(), rgb).added_object_px == 0


def test_a_shadow_a_print_a_cable_and_a_mount_are_not_added_objects():
    shadow = np.ones((HEIGHT, WIDTH))
    shadow[15:55, 105:145] = 0.5
    rgb = (scene(1).rgb * cv2.GaussianBlur(shadow, (0, 0), 2)[..., None]).astype(np.uint8)
    for row, frame in enumerate(rgb):
        for y, x in ((16, 38), (16, 68), (44, 38), (44, 68)):
            frame[y : y + 14, x : x + 14] = YELLOW
        cv2.line(frame, (50 + 2 * row, 110), (10 + 2 * row, 75), (0, 0, 0), 2)
        frame[90:102, 72 + 2 * row : 81 + 2 * row] = 255
    result = check_clip(scene(), rgb)
    assert (result.reason, result.added_object_px, result.object_reshaped_px) == (None, 0, 0)


@pytest.mark.parametrize(
    ("where", "source", "length"),
    [
        pytest.param(np.s_[10:24, 30:44], np.s_[10:24, 120:134], 28, id="corner"),
        pytest.param(np.s_[25:49, 78:90], np.s_[25:49, 120:132], 24, id="bite"),
        pytest.param(np.s_[25:49, 90:102], np.s_[25:49, 60:72], 24, id="flap"),
    ],
)
def test_a_changed_outline_fails_though_most_of_it_is_in_place(where, source, length):
    rgb = scene(1).rgb
    rgb[:, *where] = rgb[:, *source]
    result = check_clip(scene(), rgb)
    assert (result.reason, result.object_error_px) == ("object_reshaped", 0)
    assert result.object_reshaped_px == pytest.approx(length, abs=6)  # Its ends blend over 3 px each.
    assert check_clip(scene(), rgb, GateSettings(max_outline_change=1, max_added_object=1)).reason is None


def test_a_gap_in_a_rope_is_a_changed_outline():
    mask = np.full((1, HEIGHT, WIDTH), Label.TABLE, np.uint8)
    mask[:, 60:62, 20:140] = Label.OBJECT
    render = Clip(rgb=np.uint8([(0, 0, 0), (150, 120, 90), (30, 60, 200)])[mask], mask=mask)
    rgb = 255 - render.rgb
    assert check_clip(render, rgb).reason is None
    rgb[:, :, 70:86] = rgb[0, 0, 0]
    assert check_clip(render, rgb).reason == "object_reshaped"


def test_an_outline_that_the_render_hides_too_is_not_changed():
    rgb = scene().rgb
    rgb[:, 25:49, 78:90] = rgb[:, 25:49, 120:132]
    assert check_clip(replace(scene(), rgb=rgb), rgb).object_reshaped_px == 0


def test_an_object_that_the_render_does_not_show_is_not_asked_for():
    for render in (scene(white=True), scene(erased=Label.OBJECT)):
        result = check_clip(render, render.rgb)
        assert (result.reason, result.object_found, result.object_error_px) == (None, None, None)


def test_a_render_passes_against_itself_though_its_photo_has_an_edge_beside_the_tables():
    render = scene()
    rgb, mask = render.rgb.copy(), render.mask.copy()
    mask[:, :12], rgb[:, :18] = Label.BACKGROUND, 30
    assert check_clip(Clip(rgb=rgb, mask=mask), rgb).reason is None


def test_a_white_cloth_on_a_white_table_is_still_placed_by_its_mask():
    assert check_clip(scene(white=True), scene(1).rgb).reason is None
    assert check_clip(scene(white=True), scene(1, cloth_by=6).rgb).reason == "object_moved"


@pytest.mark.parametrize("length", [1, 2, LENGTH])
def test_a_still_clip_is_judged_on_its_outlines_alone(length):
    render, rows = scene(), [0] * length
    still = Clip(rgb=render.rgb[rows], depth=render.depth[rows], mask=render.mask[rows])
    result = check_clip(still, scene(1).rgb[rows])
    assert (result.reason, result.time_offset_frames, result.movement) == (None, None, None)
    assert check_clip(still, scene(1, arm_by=5).rgb[rows]).reason == "gripper_moved"


@pytest.mark.parametrize("keep_depth", [False, True])
def test_with_no_masks_a_clip_is_held_to_its_own_edges(keep_depth):
    render = Clip(rgb=scene().rgb, depth=scene().depth if keep_depth else None)
    negative = 255 - render.rgb
    result = check_clip(render, negative)
    assert (result.reason, result.gripper_error_px, result.scene_error_px) == (None, None, 0)
    assert check_clip(render, np.roll(negative, 5, axis=1)).reason == "scene_moved"
    assert check_clip(render, negative[np.maximum(ROWS - 3, 0)]).reason == "out_of_time"


def test_a_blank_clip_fails_with_no_masks():
    render = Clip(rgb=scene().rgb[:1])
    assert check_clip(render, np.zeros_like(render.rgb)).reason == "scene_missing"


@settings(max_examples=40)
@given(
    shape=st.tuples(
        st.integers(1, 11), st.sampled_from([1, 2, 7, 33, 161]), st.sampled_from([1, 3, 47, 331])
    ),
    has_depth=st.booleans(),
    has_mask=st.booleans(),
)
def test_any_clip_gives_plain_finite_figures(shape, has_depth, has_mask):
    rng = np.random.default_rng(shape)
    rgb = rng.integers(256, size=(*shape, 3), dtype=np.uint8)
    depth = rng.choice(np.float32([0, 0.3, 2, np.inf, np.nan]), shape) if has_depth else None
    mask = np.sort(rng.integers(len(Label), size=shape, dtype=np.uint8)) if has_mask else None
    *figures, reason = astuple(check_clip(Clip(rgb=rgb, depth=depth, mask=mask), rgb[..., ::-1]))
    assert all(figure is None or (type(figure) is float and np.isfinite(figure)) for figure in figures)
    assert reason is None or reason in REASONS


def test_frames_of_another_shape_and_limits_that_cannot_be_are_refused():
    with pytest.raises(ValueError, match=r"must be \[24, 120, 160, 3\], but are \[23,"):
        check_clip(scene(), scene().rgb[1:])
    with pytest.raises(ValidationError, match="max_outline_error"):
        GateSettings(max_outline_error=5)


def test_simulated_folds_are_rejected_when_spoiled_and_kept_when_recoloured(solver):
    from scripts.check_gate import trials
    from scripts.gate.spoiling import BEYOND_THE_TARGET
    from scripts.gate.takes import pair_of_episodes

    pairs = pair_of_episodes(seed=3, number=3, frames=40)
    done = [trial for take, wrong in pairs for trial in trials(take, wrong, np.random.default_rng(0))]
    assert [t.rejected for t in done if t.group == "spoiled" and t.kind not in BEYOND_THE_TARGET] == [
        True
    ] * 14
    local = [trial.rejected for trial in done if trial.group == "locally spoiled"]
    assert sum(local) > len(local) / 2
    # At a rate of 2%, one of 18 is rejected in a quarter of samples, and two in one of 20.
    honest = [trial.rejected for trial in done if trial.group == "honest"]
    assert len(honest) == 18
    assert sum(honest) <= 1
