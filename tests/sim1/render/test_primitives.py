import numpy as np
import pytest

from foldline.sim1.render import primitive_mesh


@pytest.mark.parametrize(
    ("kind", "size", "reach", "volume"),
    [
        ("box", (1, 2, 3), (1, 2, 3), 48),
        ("cylinder", (1, 2, 0), (1, 1, 2), 4 * np.pi),
        ("capsule", (1, 2, 0), (1, 1, 3), 4 * np.pi + 4 / 3 * np.pi),
        ("sphere", (2, 0, 0), (2, 2, 2), 32 / 3 * np.pi),
        ("ellipsoid", (1, 2, 3), (1, 2, 3), 8 * np.pi),
    ],
)
def test_a_shape_is_closed_faces_outwards_and_has_mujocos_size(kind, size, reach, volume):
    vertices, faces = primitive_mesh(kind, size)
    np.testing.assert_allclose([vertices.max(axis=0), -vertices.min(axis=0)], [reach, reach])
    cones = np.linalg.det(vertices[faces]) / 6
    assert (cones > 0).all()
    assert 0.88 * volume < cones.sum() <= volume + 1e-9
    edges = {(face[k], face[k - 1]) for face in faces.tolist() for k in range(3)}
    assert edges == {(b, a) for a, b in edges}


def test_an_unknown_shape_lists_the_known_ones():
    with pytest.raises(ValueError, match="capsule"):
        primitive_mesh("mesh", (1, 1, 1))
