from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.real2sim.cameras.resection import Prior, Sightings, resect
from foldline.sim1.render import Camera, Label, LookSettings, Part, Scene, draw_look, look_at, primitive_mesh
from foldline.sim1.render.camera import Lens
from foldline.sim1.render.renderer import Renderer

LENSES = [(-0.25, 0.08), (0.2,), (-0.1, 0.02, 0.01, -0.015, 0.003), (0.3, 0.05, 0, 0, 0, 0.6, 0.1, 0.01)]
POSE = look_at((0.02, -0.2, 0.5), (0, 0, 0))
SPOTS = np.array([(x, y, 0.001) for x in (-0.26, 0, 0.26) for y in (-0.17, 0, 0.24)])
PINHOLE = Camera(height=151, width=200, fovy_deg=55)


def opencv_pixels(camera, points):
    focal = camera.height / 2 / np.tan(np.radians(camera.fovy_deg / 2))
    cx, cy = np.add(camera.centre, 0.5) * (camera.width, camera.height) - 0.5
    matrix = np.array([[focal * camera.pixel_aspect, 0, cx], [0, focal, cy], [0, 0, 1]])
    ahead = (points - POSE[:3, 3]) @ POSE[:3, :3] * (1, -1, -1)
    coefficients = np.pad(camera.distortion, (0, 8 - len(camera.distortion)))
    return cv2.projectPoints(ahead, np.zeros(3), np.zeros(3), matrix, coefficients)[0].reshape(-1, 2)


@pytest.fixture
def renderer():
    """Black discs on a white table that fills the view."""
    disc, faces = primitive_mesh("cylinder", (0.02, 1e-4))
    parts = [
        Part(vertices=disc + spot, faces=faces, colour=(0, 0, 0), label=Label.PROP, link=0, fixed=True)
        for spot in SPOTS
    ]
    white = LookSettings(
        table="laminate", table_colours="#e0e0e0", light_azimuth_deg=-90, light_elevation_deg=30
    )
    look, uv = draw_look(white, np.random.default_rng(0)), np.array([[0, 0], [0.1, 0], [0, 0.1]])
    made = Renderer(
        Scene(parts=parts, cloth_faces=np.array([[0, 1, 2]]), cloth_uv=uv, table=(-5, 5, -5, 5), look=look)
    )
    made.pose(np.zeros((0, 4, 4)), np.column_stack([uv, [-0.01] * 3]))
    return made


@pytest.mark.parametrize("distortion", [(), *LENSES])
def test_points_project_where_opencv_puts_them(distortion):
    camera = replace(PINHOLE, distortion=distortion)
    np.testing.assert_allclose(camera.project(POSE, SPOTS)[:, :2], opencv_pixels(camera, SPOTS), atol=1e-3)


@pytest.mark.parametrize(("distortion", "supersample"), [((), 1), (LENSES[2], 2)])
def test_oblong_pixels_and_an_axis_off_the_middle_are_drawn_as_opencv_has_them(
    renderer, distortion, supersample
):
    camera = replace(
        PINHOLE, pixel_aspect=0.75, centre=(0.08, -0.04), distortion=distortion, supersample=supersample
    )
    frame, expected = renderer.draw(camera, POSE), opencv_pixels(camera, SPOTS)
    np.testing.assert_allclose(camera.project(POSE, SPOTS)[:, :2], expected, atol=1e-3)
    for discs in (frame.mask == Label.PROP, frame.rgb[..., 1] < frame.rgb[0, 0, 1] / 2):
        middles = cv2.connectedComponentsWithStats(discs.astype(np.uint8))[3][1:]
        assert np.linalg.norm(middles[:, None] - expected, axis=2).min(axis=0).max() < 0.6


def test_a_camera_with_oblong_pixels_is_resected_from_opencvs_pixels():
    camera = replace(PINHOLE, pixel_aspect=0.75, centre=(0.08, -0.04), distortion=LENSES[0])
    points = np.random.default_rng(0).uniform((-0.2, -0.15, 0), (0.2, 0.15, 0.2), (20, 3))
    frames, known = np.tile(np.eye(4), (20, 1, 1)), np.full(20, -1)
    seen = Sightings(
        pixels=opencv_pixels(camera, points), points=points, unknown=known, frame_in_world=frames
    )
    guess = look_at((0.1, -0.3, 0.6), (0, 0, 0))
    found = resect(seen, Prior(camera=replace(camera, fovy_deg=45), pose=guess, shift=0.5, turn=1))
    assert found.fovy_deg == pytest.approx(55, abs=0.3)
    assert found.pose == pytest.approx(POSE, abs=0.003)


@given(st.floats(-0.6, 0.6), st.floats(-0.3, 0.3), st.floats(-0.005, 0.005), st.floats(-0.3, 0.3))
def test_every_pixel_has_one_ray_even_where_the_polynomial_turns_back(k1, k2, p, k3):
    lens, points = Lens((k1, k2, p, -p, k3)), np.random.default_rng(0).uniform(-1, 1, (50, 2))
    np.testing.assert_allclose(lens.distort(lens.undistort(points)), points, atol=1e-4)


@pytest.mark.parametrize("supersample", [1, 2])
def test_colour_depth_and_masks_are_bent_alike_with_nothing_missing(renderer, supersample):
    for distortion in LENSES:
        camera = replace(PINHOLE, distortion=distortion, supersample=supersample)
        frame, expected = renderer.draw(camera, POSE), opencv_pixels(camera, SPOTS)
        assert np.abs(expected - PINHOLE.project(POSE, SPOTS)[:, :2]).max() > 3
        for discs in (frame.mask == Label.PROP, frame.rgb[..., 1] < frame.rgb[0, 0, 1] / 2):
            middles = cv2.connectedComponentsWithStats(discs.astype(np.uint8))[3][1:]
            assert len(middles) == len(SPOTS)
            assert np.linalg.norm(middles[:, None] - expected, axis=2).min(axis=0).max() < 0.6

        # Out to the very corners, each pixel's depth is that of the table along its own ray.
        rows, columns = np.nonzero(frame.mask == Label.TABLE)
        across = (camera.straightened(np.column_stack([columns, rows])) - camera.middle) / camera.focal
        downwards = np.column_stack([across * (1, -1), -np.ones(len(rows))]) @ POSE[2, :3]
        np.testing.assert_allclose(frame.depth[rows, columns], POSE[2, 3] / -downwards, rtol=0.004)
        assert set(np.unique(frame.mask)) == {Label.TABLE, Label.PROP}


def test_supersampling_brings_a_bent_picture_nearer_the_truth_and_leaves_its_geometry(renderer):
    camera = replace(PINHOLE, height=60, width=80, distortion=LENSES[0])
    rough, smooth = (renderer.draw(replace(camera, supersample=count), POSE) for count in (1, 3))
    large = renderer.draw(replace(camera, height=480, width=640), POSE).rgb
    truth = large.reshape(60, 8, 80, 8, 3).mean(axis=(1, 3))

    assert np.std(smooth.rgb - truth) < 0.4 * np.std(rough.rgb - truth)
    np.testing.assert_array_equal(smooth.mask, rough.mask)
    np.testing.assert_array_equal(smooth.depth, rough.depth)
