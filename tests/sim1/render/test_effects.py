from dataclasses import replace

import cv2
import numpy as np
import pytest

from foldline.sim1.render import Camera, Label, LookSettings, Scene, draw_look, look_at
from foldline.sim1.render.look import randomised_look
from foldline.sim1.render.photos import read_photo_set
from foldline.sim1.render.renderer import Renderer
from foldline.sim1.render.response import Response
from tests.sim1.render.test_renderer import (
    ABOVE,
    CAMERA,
    FACES,
    FLAT,
    HIDDEN,
    PLAIN,
    UV,
    at,
    hit_level,
    part,
    rays,
)

FINE = PLAIN | {"quality": "fine", "light_softness_deg": 10, "occlusion": 0, "wrinkles": 1, "table_gloss": 0}


def build(parts=(), thickness=0.0, **look):
    settings = LookSettings(**FINE | look)
    drawn = draw_look(settings, np.random.default_rng(0), read_photo_set(settings)[0])
    return Renderer(
        Scene(
            parts=parts,
            cloth_faces=FACES,
            cloth_uv=UV,
            table=(-1, 1, -1, 1),
            look=drawn,
            cloth_thickness=thickness,
        )
    )


def picture(parts=(), links=(), cloth=HIDDEN, camera=CAMERA, pose=ABOVE, **look):
    renderer = build(parts, **look)
    renderer.pose(np.reshape(links, (-1, 4, 4)), cloth)
    return renderer.draw(camera, pose)


@pytest.mark.parametrize(("height", "softness"), [(0.136, 15), (0.136, 30), (0.38, 10)])
def test_a_penumbra_is_as_wide_as_the_light_looks_from_the_shadow(height, softness):
    look = {"light_softness_deg": softness, "light_elevation_deg": 45}
    slab = part("box", (0.3, 0.9, 1e-4))
    camera = replace(CAMERA, fovy_deg=100)
    frame = picture([slab], [at(height + 0.3, 0, height)], camera=camera, pose=at(-0.1, 0, 0.12), **look)
    x = hit_level(camera, at(-0.1, 0, 0.12))[1][100, :, 0]
    lost = (
        1
        - (frame.rgb[100, :, 1] / picture(camera=camera, pose=at(-0.1, 0, 0.12), **look).rgb[100, :, 1]) ** 2
    )
    share = np.maximum.accumulate(lost) / (0.6 * 0.5**0.5 / (0.6 * 0.5**0.5 + 0.3))
    sigma = height / 0.5**0.5 * np.tan(np.radians(softness)) / 2  # Of a disc, along one axis
    assert np.interp(0.5, share, x) == pytest.approx(0, abs=0.012)
    assert np.interp(0.5, share, x) - np.interp(0.16, share, x) == pytest.approx(sigma, rel=0.3)


def test_without_any_lamp_the_table_is_darker_at_the_foot_of_a_box_than_far_from_it():
    look, box = {"light_strength": 0, "ambient": 1}, ([part("box", (0.03, 0.03, 0.02))], [at(0, 0, 0.02)])
    pose = look_at((0, -0.3, 0.25), (0, 0, 0))
    shaded, flat = (picture(*box, pose=pose, occlusion=k, **look) for k in (1, 0))
    kept, away = (
        shaded.rgb[..., 1] / flat.rgb[..., 1],
        np.abs(hit_level(CAMERA, pose)[1][..., :2]).max(axis=2),
    )
    assert kept[(flat.mask == Label.TABLE) & (away < 0.035)].mean() < 0.88
    assert kept[(flat.mask == Label.TABLE) & (away > 0.12)].min() > 0.99


def test_an_underside_takes_the_colour_of_the_table():
    white, below = [part("sphere", 0.03, colour=(1, 1, 1))], look_at((0, -0.15, 0.02), (0, 0, 0.15))
    red, blue = (
        picture(white, [at(0, 0, 0.15)], pose=below, table_colours=colour).rgb[110, 120].astype(int)
        for colour in ("#d02020", "#2020d0")
    )
    assert red[0] > red[2] + 20 and blue[2] > blue[0] + 20


def test_stripes_that_run_away_from_the_camera_stay_sharp_at_a_grazing_angle():
    look = {
        "fabric": "checks",
        "fabric_colours": "#ffffff",
        "pattern_colours": "#000000",
        "pattern_size": 0.016,
    }
    pose = look_at((0, -0.45, 0.07), (0, 0, 0))
    fine, fast = (
        picture(cloth=FLAT, pose=pose, quality=q, **look).rgb[98:102, 80:160, 1] for q in ("fine", "fast")
    )
    assert fine.mean(axis=0).std() > 1.7 * fast.mean(axis=0).std()


def test_sheen_pales_cloth_that_is_seen_from_the_side_and_not_from_above():
    low = look_at((0, -0.45, 0.07), (0, 0, 0))
    side, above = (
        np.subtract(*(picture(cloth=FLAT, pose=pose, sheen=k).rgb[100, 120].astype(int) for k in (1, 0)))
        for pose in (low, ABOVE)
    )
    assert side.min() > 8 and not above.any()


def test_only_a_glossy_part_has_a_highlight():
    matt, glossy = (picture([part("sphere", 0.08, gloss=k)], [at(0, 0, 0.1)]) for k in (0, 1))
    assert matt.rgb[matt.mask == Label.LEFT_ARM][:, 1].mean() < 5
    assert glossy.rgb[60:140, 85:155, 1][matt.mask[60:140, 85:155] == Label.LEFT_ARM].max() > 150


def test_an_outline_is_blended_by_how_much_of_each_pixel_it_covers():
    scene, look = (
        ([part("box", (0.05, 0.05, 1e-4), gloss=0)], [at(0, 0, 0.1, turn=(0, 0, 0.3))]),
        {"light_strength": 0},
    )
    true = picture(*scene, camera=replace(CAMERA, supersample=4), **look).rgb[..., 1].astype(float)
    fine, fast = (np.abs(picture(*scene, quality=q, **look).rgb[..., 1] - true) for q in ("fine", "fast"))
    assert fine[fast > 15].mean() < 0.4 * fast[fast > 15].mean()


def test_cloth_that_is_seen_edge_on_has_its_thickness():
    camera, pose = Camera(height=200, width=40, fovy_deg=4), look_at((0, -0.4, 0.05), (0, 0, 0.05))
    seen = picture(cloth=np.add(FLAT, (0, 0, 0.0492)), camera=camera, pose=pose, thickness=0.003).mask[:, 20]
    assert (seen == Label.OBJECT).sum() * 0.25 / camera.focal == pytest.approx(0.003 * 1.4, rel=0.15)


def test_a_roll_is_drawn_rounder_than_it_is_simulated():
    radius, turn = 0.03, FLAT[:, 0] / 0.03 * 0.6
    roll = np.column_stack([radius * np.sin(turn), FLAT[:, 1], 0.2 + radius * np.cos(turn)])
    camera, errors = replace(CAMERA, fovy_deg=10), []
    for thickness in (0.001, 0):
        frame = picture(cloth=roll, camera=camera, thickness=thickness)
        points = (ABOVE[:3, 3] + frame.depth[..., None] * rays(camera, ABOVE))[frame.mask == Label.OBJECT]
        errors.append(np.abs(np.hypot(points[:, 0], points[:, 2] - 0.2) - radius).mean())
    assert errors[0] < 0.5 * errors[1]


def test_a_fold_leaves_a_mark_where_it_was_which_then_keeps_still():
    folded, flap = FLAT.copy(), FLAT[:, 0] > 0.01
    folded[flap, 0], folded[flap, 2] = 0.02 - FLAT[flap, 0], 0.005
    renderer, none = build(thickness=0.0015), np.zeros((0, 4, 4))
    renderer.pose_batch([none], [[folded] * 10 + [FLAT] * 25])
    later = []
    for _ in range(2):
        renderer.pose(none, FLAT)
        later.append(renderer.draw(CAMERA, ABOVE).rgb[50:150, :, 2].astype(int))
    changed = np.abs(later[0] - picture(cloth=FLAT, thickness=0.0015).rgb[50:150, :, 2])
    assert changed[:, 115:135].mean() > 2 and changed[:, 65:90].max() == 0
    assert np.abs(later[1] - later[0]).max() <= 1


def test_a_panorama_lies_where_it_was_taken_from_any_place(tmp_path):
    panorama = np.full((256, 512, 3), 120, np.uint8)
    cv2.circle(panorama, (288, 112), 4, (0, 0, 255), -1)  # 22.5 degrees to the right of +y, and 11.25 up
    cv2.imwrite(str(tmp_path / "room.png"), panorama)
    look = {
        "surround_photos": str(tmp_path / "room.png"),
        "surround_centre": (0, 0, 0.3),
        "surround_radius": 1.6,
    }
    right, up = np.radians([22.85, 10.9])
    spot = (0, 0, 0.3) + 1.6 * np.array([np.sin(right) * np.cos(up), np.cos(right) * np.cos(up), np.sin(up)])
    for eye in ((0, 0, 0.3), (0.4, 0.2, 0.1)):
        frame = picture(pose=(pose := look_at(eye, (0.4, 1.5, 0.5))), **look)
        red = frame.rgb[..., 0].astype(int) - frame.rgb[..., 2] > 80
        np.testing.assert_allclose(
            np.argwhere(red).mean(axis=0)[::-1], CAMERA.project(pose, spot)[:2], atol=1
        )
        assert not frame.depth[red].any() and (frame.mask[red] == Label.BACKGROUND).all()


def test_a_cameras_response_is_applied_as_documented():
    response = Response(gain=(1.2, 1, 0.5), lift=(0, 10, -5), saturation=0, vignette=0.4)
    plain, shown = (picture(cloth=FLAT, camera=c).rgb for c in (CAMERA, replace(CAMERA, response=response)))
    for pixel, kept in (((100, 120), 1), ((0, 0), 0.6)):
        grey = kept * plain[pixel] @ (0.299, 0.587, 0.114)
        np.testing.assert_allclose(shown[pixel], grey * np.array(response.gain) + response.lift, atol=1.5)


def test_the_randomised_share_changes_the_scene_and_keeps_the_robot():
    settings = LookSettings(**PLAIN, link_colours={"hand": "#102030"}, randomised_share=0.25)
    drawn = [randomised_look(settings, draw_look(settings, np.random.default_rng(k))) for k in range(300)]
    others = [look for look in drawn if look]
    assert len(others) == pytest.approx(75, abs=20)
    for key in ("fabric_colour", "table_colour", "light_azimuth_deg"):
        assert len({getattr(look, key) for look in others}) == len(others)
    assert sum(bool(look.clutter) for look in others) > len(others) / 2
    assert {look.link_colours["hand"] for look in others} == {(16 / 255, 32 / 255, 48 / 255)}


@pytest.mark.parametrize(
    ("instruction", "kept"),
    [
        ("Fold the towel in half.", False),
        ("move the Green towel from left to right", True),
        ("fold the striped one", True),
        ("dobla la toalla verde", True),
        ("把绿色的毛巾叠起来", True),
    ],
)
def test_a_randomised_look_keeps_an_object_that_the_instruction_may_describe(instruction, kept):
    settings = LookSettings(**PLAIN, randomised_share=1)
    usual = draw_look(settings, np.random.default_rng(0))
    other = randomised_look(settings, usual, None, instruction)
    assert (other.fabric_colour == usual.fabric_colour) == kept and other.table_colour != usual.table_colour
