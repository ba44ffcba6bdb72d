import subprocess
import sys
import typing

import numpy as np
import pytest
from pydantic import ValidationError

from foldline.sim1.render import Look, LookSettings, draw_look
from foldline.sim1.render.look_settings import Surface
from foldline.sim1.render.materials import fabric_texture, table_texture


def drawn(seed=0, **settings):
    return draw_look(LookSettings(**settings), np.random.default_rng(seed))


def test_recipes_can_import_the_settings_without_taichi():
    code = "import sys, foldline.sim1.render; sys.exit('taichi' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("fabric", LookSettings().fabric)
def test_textures_follow_from_a_look_read_back_from_json(fabric):
    look = drawn(fabric=fabric)
    copy = Look.model_validate_json(look.model_dump_json())
    np.testing.assert_array_equal(fabric_texture(look, (0.3, 0.2)), fabric_texture(copy, (0.3, 0.2)))


def test_a_print_shows_its_ground_and_both_inks():
    look = drawn(fabric="print", fabric_colours="#ffffff", pattern_colours=["#ff0000", "#000000"])
    texels = fabric_texture(look, (0.3, 0.3))
    for colour in [(1, 1, 1), (1, 0, 0), (0, 0, 0)]:
        assert (np.abs(texels - colour).max(axis=-1) < 0.1).mean() > 0.05


@pytest.mark.parametrize("table", typing.get_args(Surface))
def test_a_table_has_its_colour_and_tiles_without_a_seam(table):
    tile = table_texture(drawn(table=table, table_colours="#806040"))
    middle = np.median if table == "mat" else np.mean  # A mat's ruling is paler than its colour.
    np.testing.assert_allclose(middle(tile, axis=(0, 1)) * 255, (128, 96, 64), atol=3)
    for image in (tile, tile.swapaxes(0, 1)):
        assert (
            np.abs(image[0] - image[-1]).mean() < 1.2 * np.abs(np.diff(image, axis=0)).mean(axis=(1, 2)).max()
        )


def test_fixing_one_setting_leaves_the_other_draws_alone():
    free, fixed = drawn().model_dump(), drawn(table_colours="#102030", arm_colours="#ffffff").model_dump()
    assert {key for key in free if free[key] != fixed[key]} == {"table_colour", "arm_colour"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"fabric_colours": ["red"]}, "six hex digits"),
        ({"fabric": "tartan"}, "stripes"),
        ({"table": []}, "at least 1"),
        ({"light_elevation_deg": 1.2}, "degrees"),
    ],
)
def test_a_bad_setting_says_what_is_allowed(settings, message):
    with pytest.raises(ValidationError, match=message):
        LookSettings(**settings)
