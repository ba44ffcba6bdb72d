import numpy as np

from foldline.craft.small.control import canny_edges
from foldline.craft.small.restyler import keep_outlines


def halves(left, right):
    picture = np.empty((16, 24, 3), np.float32)
    picture[:, :12], picture[:, 12:] = left, right
    return picture


def test_an_erased_outline_comes_back_in_its_place_and_nothing_else_changes():
    kept = keep_outlines(halves(100, 100), halves((40, 160, 40), (160, 40, 40)))
    steps = np.linalg.norm(np.diff(kept[8], axis=0), axis=1)
    assert steps.argmax() == 11
    assert steps.max() > 0.5 * np.hypot(120, 120)
    assert np.allclose(kept[:, :8], 100, atol=0.01)


def test_an_outline_that_only_changed_colour_is_left_alone():
    restyled = halves((40, 40, 160), (40, 160, 40))
    assert np.array_equal(keep_outlines(restyled, halves((40, 160, 40), (160, 40, 40))), restyled)


def test_canny_finds_an_edge_between_colours_of_equal_brightness():
    edges = canny_edges(halves((160, 70, 100), (42, 130, 100)).astype(np.uint8))
    assert (edges[:, 11:13] > 0).any(axis=1).all()
    assert not edges[:, :11].any()
    assert not edges[:, 13:].any()
