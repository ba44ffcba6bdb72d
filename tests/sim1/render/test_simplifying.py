import numpy as np
import trimesh

from foldline.sim1.render.primitives import FINE_TOLERANCE, TOLERANCE, simplified


def test_a_fine_ball_loses_most_of_its_faces_and_keeps_its_shape_and_its_spike():
    ball, spike = trimesh.creation.icosphere(5, 0.05), trimesh.creation.cone(0.002, 0.12, sections=200)
    whole = trimesh.util.concatenate([ball, spike])
    points, faces = simplified(whole.vertices, whole.faces)
    radii = np.linalg.norm(points[faces].mean(axis=1), axis=1)

    assert len(faces) < len(whole.faces) / 10
    assert np.median(np.abs(radii - 0.05)) < TOLERANCE
    assert points[:, 2].max() > 0.12 - TOLERANCE


def test_a_finer_tolerance_keeps_a_ripple_that_the_usual_one_loses():
    ball = trimesh.creation.icosphere(5, 0.05)
    rippled = ball.vertices * (1 + 0.03 * np.sin(400 * ball.vertices).prod(axis=1, keepdims=True))
    sample = rippled[np.random.default_rng(0).choice(len(rippled), 200)]

    def share_within_a_millimetre(tolerance):
        points, faces = simplified(rippled, ball.faces, tolerance)
        mesh = trimesh.Trimesh(1e3 * points, faces)
        return np.mean(trimesh.proximity.closest_point_naive(mesh, 1e3 * sample)[1] < 1)

    assert share_within_a_millimetre(FINE_TOLERANCE) > 0.97 > share_within_a_millimetre(TOLERANCE)
