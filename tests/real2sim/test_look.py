"""Each "real" video here is the twin's own, drawn with the value that is then looked for."""

import itertools
from dataclasses import replace

import cv2
import numpy as np
import pytest

from foldline.datasets import CameraFormat, VideoArray
from foldline.real2sim.look.back import fit_back
from foldline.real2sim.look.light import fit_light
from foldline.real2sim.look.pairs import Replayed
from foldline.real2sim.look.response import fit_response, fit_shutter
from foldline.real2sim.look.rope import match_rope, shared_colours
from foldline.real2sim.replay.motion import Motion
from foldline.real2sim.replay.views import View
from foldline.real2sim.sensors.findings import Finding
from foldline.real2sim.sensors.fit import settings_from, widened
from foldline.sim1.cameras import CameraSettings
from foldline.sim1.objects.material import RopeMaterial
from foldline.sim1.playback import Played
from foldline.sim1.render import LookSettings, draw_look
from foldline.sim1.render.response import Response
from foldline.sim1.rigs import Rig, Setup
from foldline.sim1.sensors.camera import motion_blurred
from foldline.sim1.tabletop import Tabletop
from tests.twins import reaching

RIG, TOWEL, ROWS = Rig("so101", Setup(arms=1)), Tabletop(width=0.2, length=0.2, y=0.1, vertices=9), 13
CAMERA = CameraSettings(mount="overhead", eye=(0.1, 0.35, 0.6), target=(0, -0.05, 0), fovy_deg=50)
LOOK = draw_look(
    LookSettings(
        fabric="checks", fabric_back="same", table="laminate", table_colours="#b0b0b0", light_warmth=0
    ),
    np.random.default_rng(2),
)


@pytest.fixture(scope="module")
def twin():
    turn = np.linspace(0, 5, ROWS) ** 2 / 3
    states = reaching(
        RIG, np.column_stack([0.14 * np.sin(turn), 0.04 * np.cos(turn) - 0.08, 0.1 + 0.005 * turn])
    )
    vertices = np.array([TOWEL.positions()] * ROWS)
    played = Played(vertices=vertices, holding=np.zeros((ROWS, 1), bool), settled=vertices[-1], stopped="")
    motion = Motion(time=np.arange(ROWS) / 10, state=states, tabletop=TOWEL, played=played)
    view = View(name="top", settings=CAMERA, size=CameraFormat(height=150, width=200), lag=0)
    return Replayed(episode="0", rig=RIG, motion=motion, look=LOOK, view=view, video=None)


def changed(twin, camera=None, **look):
    view = replace(twin.view, settings=twin.view.settings.model_copy(update=camera or {}))
    return replace(twin, view=view, look=twin.look.model_copy(update=look))


def filmed(twin):
    return np.array([frame.rgb for frame in twin.frames(range(ROWS))])


def pairs(twin, real):
    return replace(twin, video=VideoArray(real)).pairs(ROWS - 1)


UNLIT = {"light_strength": 0, "ambient": 1, "occlusion": 0}


@pytest.mark.parametrize(("azimuth", "elevation", "softness"), [(20, 55, 8), (-150, 65, 25)])
def test_the_light_is_found_from_the_arms_shadows(twin, azimuth, elevation, softness):
    angles = {"light_azimuth_deg": azimuth, "light_elevation_deg": elevation, "light_softness_deg": softness}
    real = filmed(changed(twin, **angles, light_strength=0.6, ambient=0.5))
    light = fit_light(pairs(changed(twin, **UNLIT), real))
    assert light.azimuth_deg == pytest.approx(azimuth, abs=10)
    assert light.elevation_deg == pytest.approx(elevation, abs=5)
    assert light.softness_deg == pytest.approx(softness, abs=6)
    assert light.ambient == pytest.approx(0.5, abs=0.15)


def test_no_light_is_made_up_for_a_video_without_shadows(twin):
    unlit = changed(twin, **UNLIT)
    noisy = filmed(unlit) + np.random.default_rng(0).normal(0, 3, (ROWS, 150, 200, 3))
    assert fit_light(pairs(unlit, noisy.clip(0, 255).astype(np.uint8))) is None


def test_a_cameras_response_is_found_from_frames_that_are_out_of_line(twin):
    true = Response(gain=(1.15, 1.1, 1.0), lift=(-15, -12, -10), saturation=0.75, vignette=0.25, blur=0.9)
    real = filmed(changed(twin, {"response": true}))
    found = fit_response(pairs(twin, np.roll(real, 2, axis=2)))
    assert found.vignette == pytest.approx(0.25, abs=0.06) and found.blur == pytest.approx(0.9, abs=0.25)
    assert found.saturation == pytest.approx(0.75, abs=0.1)
    assert cv2.absdiff(filmed(changed(twin, {"response": found})), real).mean() < 4


def test_only_a_video_that_smears_when_it_moves_is_given_a_shutter(twin):
    sliding = twin.motion.played.vertices + np.outer(np.arange(ROWS) ** 3 * 6e-5, (1, 0, 0))[:, None]
    moving = replace(twin, motion=replace(twin.motion, played=replace(twin.motion.played, vertices=sliding)))
    sharp = filmed(moving)
    smeared = np.array([sharp[0], *(motion_blurred(b, a, 0.75) for a, b in itertools.pairwise(sharp))])
    assert [fit_shutter(pairs(moving, real)) for real in (sharp, smeared)] == [
        0,
        pytest.approx(0.75, abs=0.26),
    ]


def test_the_back_is_unwrapped_where_it_is_seen_and_only_if_it_differs(twin, tmp_path):
    cv2.imwrite(str(tmp_path / "empty.png"), np.full((150, 200, 3), 240, np.uint8))
    over = twin.motion.played.vertices * (-1, 1, 1)
    turned = replace(twin, motion=replace(twin.motion, played=replace(twin.motion.played, vertices=over)))
    plain = {"fabric": "plain", "fabric_colour": (0.2, 0.3, 0.7)}
    turned, front = (
        changed(turned, {"background": str(tmp_path / "empty.png")}, **plain),
        np.full((64, 64, 3), (51, 76, 178), np.uint8),
    )
    real = filmed(changed(turned, fabric_back="plain", back_colour=(0.7, 0.2, 0.2)))
    np.testing.assert_allclose(
        np.median(fit_back(pairs(turned, real), front), axis=(0, 1)), (178, 51, 51), atol=15
    )
    assert fit_back(pairs(turned, filmed(turned)), front) is None


def test_only_a_colour_range_beyond_the_usual_one_outlasts_turning_the_variation_off():
    ranges = {"exposure": (-0.1, 0.5), "tint": (-0.01, 0.02)}
    found = [widened(Finding(key=key, camera="top", bounds=ends, remark="")) for key, ends in ranges.items()]
    on = settings_from(found)
    off = on.model_copy(update={"vary_colour": False})
    assert (on.of_camera("top").exposure, on.of_camera("top").tint) == ((-0.3, 0.5), (-0.06, 0.06))
    assert (off.of_camera("top").exposure, off.of_camera("top").tint) == ((-0.3, 0.5), None)


def roped(diameter, colour, y=0.1, height=0.2):
    rope = Tabletop(
        shape="rope", material=RopeMaterial(diameter=diameter), width=0.25, y=y, waves=(0.5, 0.3), vertices=41
    )
    vertices = np.array([rope.positions()] * ROWS)
    played = Played(vertices=vertices, holding=np.zeros((ROWS, 1), bool), settled=vertices[-1], stopped="")
    motion = Motion(
        time=np.arange(ROWS) / 10, state=np.tile(RIG.start, (ROWS, 1)), tabletop=rope, played=played
    )
    camera = CameraSettings(mount="overhead", eye=(0, 0.15, height), target=(0, 0.1, 0), fovy_deg=50)
    settings = LookSettings(fabric="plain", fabric_colours=colour, table="wood", light_elevation_deg=40)
    view = View(name="top", settings=camera, size=CameraFormat(height=180, width=240), lag=0)
    look = draw_look(settings, np.random.default_rng(0))
    return Replayed(episode="0", rig=RIG, motion=motion, look=look, view=view, video=None)


@pytest.mark.parametrize(("diameter", "grey"), [(0.005, 128), (0.008, 160), (0.011, 190)])
def test_a_ropes_thickness_and_colour_are_matched_though_it_lies_a_little_aside(diameter, grey):
    real = (0.8 * filmed(roped(0.008, "#a0a0a0", y=0.103))).astype(np.uint8)
    match = match_rope(pairs(roped(diameter, "#" + f"{grey:x}" * 3), real))
    assert diameter * match.diameter == pytest.approx(0.008, rel=0.1)
    assert grey * match.colour == pytest.approx(160, rel=0.1)


def test_a_ropes_thickness_is_that_of_its_close_views_whatever_the_grain_and_the_blur():
    def both(height):
        stripes = 1 + 0.2 * np.sin(np.arange(180) * height)[:, None, None]
        real, ours = roped(0.008, "#708070", height=height), roped(0.011, "#708070", height=height)
        blurred = np.array([cv2.GaussianBlur(one, (0, 0), 1) for one in filmed(real)])
        return pairs(ours, (blurred * stripes).clip(0, 255).astype(np.uint8))

    views = both(0.2) + 4 * both(0.7)
    assert 0.011 * match_rope(views).diameter == pytest.approx(0.008, rel=0.08)
    assert match_rope(views, measured=True).diameter == 1


def test_a_rope_of_a_few_pixels_keeps_its_thickness_and_a_towel_is_no_rope(twin):
    real = filmed(roped(0.008, "#a0a0a0", height=0.7))
    assert match_rope(pairs(roped(0.005, "#a0a0a0", height=0.7), real)).diameter == 1
    assert match_rope(pairs(twin, filmed(twin))) is None


def test_a_shadow_leaves_one_episodes_rope_and_its_stripes_and_another_ropes_colour_stay():
    along = np.linspace(0, 1, 256)[:, None, None]
    striped = np.full((256, 2, 3), 120.0) + 20 * np.sin(150 * along)
    shaded, red = striped - 60 * np.exp(-((along / 0.3) ** 2)), striped + np.array([90, -60, -60])
    found = shared_colours(np.array([striped, shaded, striped + 15, striped, red]))
    assert np.abs(found[:4] - striped).max() < 3 and np.allclose(found[4], red)


def test_a_taped_end_stays_on_a_rope_that_lies_either_way_round():
    taped = np.full((256, 2, 3), 200.0)
    taped[:40] = 30, 30, 160
    ropes = np.array([taped, taped[::-1], taped, taped[::-1], taped])
    assert np.abs(shared_colours(ropes) - ropes).max() < 1
