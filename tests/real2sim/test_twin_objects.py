"""Finding an object and its shape, in made-up pictures of a table from above."""

from dataclasses import replace
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from foldline.real2sim.twin import objects
from foldline.real2sim.twin.adjustment import Sighting
from foldline.real2sim.twin.clips import same_view
from foldline.real2sim.twin.episodes import with_one_rope
from foldline.real2sim.twin.mosaic import Grid, Mosaic
from foldline.real2sim.twin.record import Contact, EpisodeFit
from foldline.real2sim.twin.registration import register
from foldline.real2sim.twin.segmentation import CELL, SIDE, find_region, is_rope
from foldline.real2sim.twin.shapes import (
    KnownSize,
    Rectangle,
    common_size,
    cross_section,
    fit_rectangle,
    grid_round,
    is_towel,
    panel_on,
    rope_on,
)
from foldline.real2sim.twin.summary import unlike_measured
from foldline.sim1.objects.material import RopeMaterial
from foldline.sim1.tabletop import Tabletop

GRID = Grid.square((0, 0), SIDE, CELL)
TOWEL = Rectangle(values=np.array([0.03, 0.12, 0.2, 0.34, 0.26]))
CORNERS = np.array([[-0.1, -0.02], [0.2, 0.04]])


def table(grid=GRID):
    """Pale, with a pool of light on it."""
    light = 1 - 0.3 * np.linalg.norm(grid.points - (0.2, 0.1, 0), axis=2).clip(0, 0.8)
    return light[..., None] * (215, 215, 205) + np.random.default_rng(0).normal(0, 2, (*grid.shape, 3))


def with_print(picture, grid=GRID):
    """Red and black spots on a ground of the table's own colour."""
    local = TOWEL.local(grid.points)
    spots = np.sin(local[..., 0] * (150 + 120 * local[..., 0])) * np.sin(
        local[..., 1] * (190 + 150 * local[..., 1])
    )
    for where, colour in ((spots > 0.15, (200, 40, 30)), (spots < -0.5, (20, 20, 20))):
        picture[where & (TOWEL.depth(grid.points) > 0)] = colour
    return picture


def seen(picture, known=True):
    return Mosaic(
        picture=picture.clip(0, 255).astype(np.uint8), quality=np.float32(np.ones(picture.shape[:2]) * known)
    )


def drawn(points, colour, width=None):
    cells, picture = np.round(GRID.cells(np.asarray(points))).astype(np.int32), table()
    return (
        cv2.polylines(picture, [cells], False, colour, width)
        if width
        else cv2.fillPoly(picture, [cells], colour)
    )


def test_a_printed_towel_is_found_whole_and_not_as_one_of_its_spots():
    found = fit_rectangle(find_region([seen(with_print(table()))], GRID, CORNERS), CORNERS)
    assert is_towel(found) and found.measured == (True, True)
    assert np.allclose(found.values, TOWEL.values, atol=(0.006, 0.006, 0.03, 0.012, 0.012))


def test_an_arms_shadow_beside_the_towel_is_not_part_of_it():
    picture = with_print(table())
    picture[np.linalg.norm(GRID.points - (0.08, -0.02, 0), axis=2) < 0.08] *= 0.68
    found = fit_rectangle(find_region([seen(picture)], GRID, CORNERS), CORNERS)
    assert is_towel(found) and np.allclose(found.values[3:], TOWEL.values[3:], atol=0.015)


@pytest.mark.parametrize("lobe", ["shadow", "paper"])
def test_what_has_just_one_of_the_towels_colours_is_cut_from_its_outline(lobe):
    picture, colour = table(), {"shadow": (140, 140, 134), "paper": (250, 250, 255)}[lobe]
    local, inside = TOWEL.local(GRID.points), TOWEL.depth(GRID.points) > 0
    picture[np.linalg.norm(local - (0.02, -0.17), axis=2) < 0.09] = colour
    stripes = np.array([colour, (90, 60, 180), (40, 130, 60)])
    picture[inside] = stripes[(local[inside, 0] // 0.015).astype(int) % 3]
    region = find_region([seen(picture)], GRID, CORNERS)
    found = fit_rectangle(region, CORNERS)
    assert found.overlap > 0.93 and np.allclose(found.values[3:], TOWEL.values[3:], atol=0.012)


@pytest.mark.parametrize(("beyond", "length"), [((250, 250, 255), 0.26), (None, 0.34)])
def test_the_other_episodes_size_cuts_off_a_sheet_along_most_of_a_side_and_not_a_longer_towel(beyond, length):
    picture, local = table(), TOWEL.local(GRID.points)
    whole = (np.abs(local - (0, 0.04)) < 0.17).all(axis=2)
    stripes = np.array([(250, 250, 255), (90, 60, 180), (40, 130, 60)])
    picture[whole] = stripes[(local[whole, 0] // 0.015).astype(int) % 3]
    if beyond:
        picture[whole & (TOWEL.depth(GRID.points) < 0)] = beyond
        picture[whole & (local[..., 1] > 0.13) & (local[..., 0] > 0.1)] = table()[0, 0]
    region = find_region([seen(picture)], GRID, CORNERS, TOWEL.values[3:])
    assert abs(fit_rectangle(region, CORNERS).values[4] - length) < 0.015


def test_a_measured_side_is_imposed_round_the_hands_unless_it_is_another_towels():
    grasps = np.array([[-0.1, 0.0], [0.15, 0.04]])
    found = KnownSize(measured=(None, 0.28)).imposed(TOWEL, grasps)
    assert np.allclose(found.values[2:], (0.2, 0.34, 0.28))
    assert np.allclose(*(one.local(grasps).mean(axis=0) / one.values[3:] for one in (found, TOWEL)))
    assert np.allclose(KnownSize(measured=(0.5, 0.28)).imposed(TOWEL, grasps).values, TOWEL.values)
    assert np.allclose(KnownSize(shared=(0.35, 0.28)).imposed(TOWEL, grasps).values, TOWEL.values)
    towels = [Tabletop(width=0.34, length=0.28)]
    assert "340 mm wide" in unlike_measured(towels, (0.5, None))[0]
    assert not unlike_measured(towels, (None, 0.28))


def test_a_plain_grey_towel_is_not_taken_for_a_shadow():
    picture = table()
    picture[TOWEL.depth(GRID.points) > 0] *= 0.68
    assert np.allclose(
        fit_rectangle(find_region([seen(picture)], GRID, CORNERS), CORNERS).values, TOWEL.values, atol=0.01
    )


def test_an_edge_that_no_camera_saw_is_put_by_the_size_of_the_other_episodes_towel():
    region = find_region([seen(with_print(table()), GRID.points[..., 1] < 0.13)], GRID, CORNERS)
    alone, helped = fit_rectangle(region, CORNERS), fit_rectangle(region, CORNERS, TOWEL.values[3:])
    assert alone.measured == (True, False) and alone.values[4] < 0.23
    assert np.allclose(helped.values[[1, 4]], TOWEL.values[[1, 4]], atol=0.015)


def test_towels_share_a_size_only_if_they_are_alike():
    def towels(*widths):
        return [Rectangle(values=np.array([0, 0, 0, width, 0.2])) for width in widths]

    assert np.allclose(common_size(towels(0.3, 0.31, 0.29)), (0.3, 0.2))
    assert common_size(towels(0.2, 0.3, 0.45)) is None


@pytest.mark.parametrize("thing", ["nothing", "a small disc", "a towel elsewhere"])
def test_no_cloth_is_made_of_light_or_of_other_things(thing):
    picture, away = table(), np.linalg.norm(GRID.points, axis=2)
    if thing == "a small disc":
        picture[away < 0.02] = (240, 120, 30)
    if thing == "a towel elsewhere":
        picture = drawn([(0.15, 0.1), (0.4, 0.1), (0.4, 0.3), (0.15, 0.3)], (30, 40, 140))
    assert find_region([seen(picture)], GRID, np.zeros((1, 2))) is None


def test_a_ropes_curve_is_followed_from_end_to_end():
    rope = Tabletop(
        shape="rope",
        width=0.5,
        x=0.02,
        yaw_deg=15,
        waves=(0.3, 0.8, -0.4),
        material=RopeMaterial(),
        vertices=41,
    )
    line = rope.positions()[:, :2]
    region = find_region([seen(drawn(line, (160, 30, 30), 2))], GRID, line[[1, -2]])
    assert is_rope(region)
    found = rope_on(region, rope)
    assert abs(found.width - 0.5) < 0.03
    assert np.linalg.norm(found.positions()[:, :2] - line, axis=1).max() < 0.02


def test_a_rope_is_followed_into_a_shadow_and_does_not_take_that_in():
    line = np.array([(-0.2, 0), (-0.1, -0.06), (0.1, -0.08), (0.16, -0.02)])
    picture = drawn(line, (150, 70, 110), 2)
    picture[np.linalg.norm((GRID.points - (0.2, -0.04, 0)) / (0.12, 0.04, 1), axis=2) < 1] *= 0.6
    region = find_region([seen(picture)], GRID, line[[0, -1]])
    assert is_rope(region)
    assert abs(rope_on(region, Tabletop(width=0.3, length=0.3)).width - 0.403) < 0.03


def test_a_ropes_diameter_and_colour_are_read_across_it():
    line = np.linspace((-0.1, 0, 0), (0.1, 0.1, 0), 21)
    grid = grid_round(line)
    picture = table(grid)
    picture[np.abs(grid.points @ (1, -2, 0) + 0.1 - 0.005) < 0.0035 * 5**0.5] = (160, 30, 30)
    picture[(picture[..., 1] == 30) & (grid.points[..., 0] > 0.05)] = (30, 30, 160)
    diameter, colours = cross_section([seen(picture)], grid, line)
    assert abs(diameter - 0.007) < 0.0011
    assert np.abs(colours[:90] - np.array([160, 30, 30])).max() < 5
    assert np.abs(colours[102:] - np.array([30, 30, 160])).max() < 5


def test_episodes_of_one_rope_share_its_length_and_keep_the_distance_between_their_grasps():
    def fits(lengths):
        return {
            n: EpisodeFit(
                name=str(n),
                signature="0" * 64,
                tabletop=Tabletop(shape="rope", width=length, material=RopeMaterial()),
                contacts=[
                    Contact(arm=a, kind="grasp", first=0, last=1, place=(0.02 + 0.32 * a, 0)) for a in (0, 1)
                ],
            )
            for n, length in enumerate(lengths)
        }

    found = with_one_rope(fits([0.365, 0.37, 0.38, 0.38, 0.5]))
    assert [one.tabletop.body.arc[-1] for one in found.values()] == pytest.approx([0.38] * 4 + [0.5])
    assert [one.place[0] for one in found[0].contacts] == pytest.approx([0.0275, 0.3475])
    assert with_one_rope(several := fits([0.3, 0.4, 0.5, 0.6])) == several


def test_a_shirt_keeps_its_outline():
    half = [(0.14, -0.2), (0.14, 0.06), (0.27, 0.03), (0.29, 0.15), (0.08, 0.2)]
    outline, hem = (
        np.array([*half, *((-x, y) for x, y in half[::-1])]),
        np.array([[-0.12, -0.19], [0.12, -0.19]]),
    )
    region = find_region([seen(drawn(outline, (40, 110, 60)))], GRID, hem)
    rectangle = fit_rectangle(region, hem)
    assert not is_towel(rectangle) and not is_rope(region)
    shirt = panel_on(region, rectangle, Tabletop(width=0.3, length=0.3))
    assert abs(shirt.mesh.areas.sum() / cv2.contourArea(np.float32(outline)) - 1) < 0.08
    assert (
        min(
            cv2.pointPolygonTest(np.float32(outline), point, True)
            for point in shirt.positions()[:, :2].tolist()
        )
        > -0.02
    )


def test_two_arms_views_are_joined_with_the_first_arm_on_the_right():
    right, left = CORNERS[::-1]
    views = [Grid.square(hand, 0.6, 0.005) for hand in (right, left)]
    mosaics = [
        seen(with_print(table(grid), grid), sign * (grid.points[..., 0] - 0.05) > -0.13)
        for grid, sign in zip(views, (1, -1), strict=True)
    ]
    # Each arm takes itself to be on the other's side.
    shifts = np.array([[-0.35, 0], [0.3, 0]])
    believed = [
        Grid.square(hand + shift, 0.6, 0.005) for hand, shift in zip((right, left), shifts, strict=True)
    ]
    found, _ = register(
        [mosaics], believed, np.array([[-0.15, -0.25, 0, 1.57], [0.15, -0.25, 0, 1.57]]), False
    )
    assert abs(found.shift - complex(*(shifts[0] - shifts[1]))) < 0.012 and abs(found.factor - 1) < 0.01


def test_episodes_that_match_a_little_apart_outvote_one_that_matches_well_elsewhere():
    rng, grids = np.random.default_rng(0), [Grid.square((x, 0), 0.6, 0.006) for x in (-0.1, 0.1)]

    def pair(cells_apart, noise):
        wide = cv2.GaussianBlur(rng.normal(0, 1, (100, 200, 3)), (0, 0), 1)
        views = wide[:, :100], wide[:, cells_apart : cells_apart + 100] + rng.normal(0, noise, (100, 100, 3))
        return [seen((128 + 100 * one).clip(0, 255).astype(np.uint8), np.ones((100, 100))) for one in views]

    pairs = [pair(20, 0), *(pair(cells, 0.2) for cells in (40, 43, 46))]
    found, clear = register(pairs, grids, np.array([[-0.15, -0.25, 0, 1.57], [0.15, -0.25, 0, 1.57]]), False)
    assert clear and abs(found.shift - (43 * 0.006 - 0.2)) < 0.02


def test_a_camera_has_moved_if_the_room_has_and_not_if_things_in_it_have():
    room = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 255, (240, 320, 3), np.uint8), (0, 0), 1.5)
    rearranged = (0.8 * room).astype(np.uint8)
    rearranged[80:200, 60:220] = rearranged[90:210, 75:235]
    assert same_view(room, rearranged)
    assert not same_view(room, np.roll(room, 3, axis=1))


def test_a_stretch_of_rope_that_the_close_view_has_lost_takes_its_colour_from_a_far_one():
    line = np.linspace((-0.1, 0, 0), (0.1, 0, 0), 21)
    grid = grid_round(line)
    close, far, on = table(grid), table(grid), np.abs(grid.points[..., 1]) < 0.004
    far[on] = (far[on] + (160, 30, 30)) / 2
    close[on & (np.abs(grid.points[..., 0]) > 0.03)] = (160, 30, 30)
    views = [seen(close), replace(dim := seen(far), quality=dim.quality / 4)]
    assert np.abs(cross_section(views, grid, line)[1] - np.array([160, 30, 30])).max() < 20


@pytest.mark.parametrize(("ropes", "told", "found"), [(3, False, 5), (2, False, 2), (0, True, 5)])
def test_a_rope_that_passes_for_a_cloth_is_traced_again_if_one_is_expected(ropes, told, found, monkeypatch):
    line = np.linspace((-0.2, 0, 0), (0.2, 0, 0), 41)
    thin = find_region([seen(drawn(line, (160, 30, 30), 2))], GRID, line[[0, -1], :2])
    wide = replace(thin, mask=(np.abs(GRID.points[..., :2]) < (0.2, 0.1)).all(axis=2))

    def sighting(_, episode, touched, *__):
        return Sighting(region=thin if episode < ropes else wide, rectangle=None, touched=touched)

    monkeypatch.setattr(objects, "_sighting", sighting)
    monkeypatch.setattr(objects, "_traced", lambda *_: thin)
    adjustment = Mock(motions=range(5), sightings={}, towels={}, touched=lambda _: line[[0, -1], :2])
    objects.find_objects(adjustment, rope=told)
    assert sum(is_rope(one.region) for one in adjustment.sightings.values()) == found
