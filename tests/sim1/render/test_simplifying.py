import numpy as np
import trimesh

from foldline.sim1.render.primitives import TOLERANCE, simplified


def test_a_fine_ball_loses_most_of_its_faces_and_keeps_its_shape_and_its_spike():
    ball, spike = trimesh.creation.icosphere(5, 0.05), trimesh.creation.cone(0.002, 0.12, sections=200)
    whole = trimesh.util.concatenate([ball, spike])
    points, faces = simplified(whole.vertices, whole.faces)
    radii = np.linalg.norm(points[faces].mean(axis=1), axis=1)

    assert len(faces) < len(whole.faces) / 10
    assert np.median(np.abs(radii - 0.05)) < TOLERANCE
    assert points[:, 2].max() > 0.12 - TOLERANCE
