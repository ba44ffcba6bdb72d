"""A fitted look: cameras' backgrounds and places, whole photos of the cloth and table, and links."""

import pickle

import cv2
import numpy as np
import pytest
from PIL import Image

from foldline.errors import BadInput
from foldline.jobs.attempts.render import shots
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.recipes.writer import recipe_text
from foldline.jobs.runs.plan import plan_attempt
from foldline.jobs.runs.run import Run
from foldline.sim1.render import Label
from tests.jobs.variations.sweeps import ARMS, FRONT, TOP, filmed, frames, job_with, recoloured, rig_named

RIG = rig_named("aloha")
LIGHT = [
    "look.ambient=0.36",
    "look.light_strength=0.64",
    "look.light_elevation_deg=90",
    "look.light_warmth=0",
    "look.occlusion=0",
    "look.light_softness_deg=1",
]
RED, GREEN, BLUE, YELLOW = (200, 0, 0), (0, 200, 0), (0, 0, 200), (200, 200, 0)


def saved(path, pixels):
    Image.fromarray(np.asarray(pixels, np.uint8)).save(path)
    return path


@pytest.fixture
def ramps(tmp_path):
    """Red is twice a camera's column, and green twice its row. The file has four times as many of each."""
    columns, rows = np.meshgrid(*((np.arange(4 * side) - 1.5) / 2 for side in (120, 90)))
    return saved(tmp_path / "ramps.png", np.dstack([columns, rows, 0 * rows + 200]).round().clip(0))


@pytest.fixture
def quarters(tmp_path):
    return saved(tmp_path / "quarters.png", np.kron([[RED, GREEN], [BLUE, YELLOW]], np.ones((30, 50, 1))))


def clear_of_outlines(frame, labels):
    return cv2.erode(np.isin(frame.mask, labels).astype(np.uint8), np.ones((5, 5))) > 0


@pytest.mark.parametrize(
    "lens", ["supersample=1", "supersample=2", "distortion=[-0.2]", "centre=[0.1, -0.1]"]
)
def test_a_background_replaces_the_table_and_the_room_pixel_for_pixel(ramps, lens):
    changes = "look.light_strength=0", "look.occlusion=0", "look.background=room", f"cameras.front.{lens}"
    drawn, shown = frames(*changes)[FRONT], frames(*changes, f"cameras.front.background={ramps}")[FRONT]
    rows, columns = np.nonzero(clear_of_outlines(shown, [Label.TABLE, Label.BACKGROUND]))
    assert (
        np.abs(shown.rgb[rows, columns] - np.column_stack([2 * columns, 2 * rows, 0 * rows + 200])).max() <= 3
    )
    kept = clear_of_outlines(shown, [Label.OBJECT, *ARMS])
    assert kept.any() and np.array_equal(shown.rgb[kept], drawn.rgb[kept])
    assert np.array_equal(shown.mask, drawn.mask) and np.array_equal(shown.depth, drawn.depth)


def test_shadows_fall_on_a_background_where_they_fall_on_the_drawn_table(ramps):
    """In them, 0.36 of the light is left, and a square root stands in for sRGB."""
    plain = *LIGHT, "look.table=laminate", "look.table_colours=#c8c8c8"
    drawn, shown = frames(*plain)[FRONT], frames(*plain, f"cameras.front.background={ramps}")[FRONT]
    table = clear_of_outlines(shown, [Label.TABLE])
    ours, theirs = (frame.rgb[table, 2] < 160 for frame in (shown, drawn))
    assert (ours & theirs).sum() / (ours | theirs).sum() > 0.9
    assert np.percentile(shown.rgb[table, 2], (0, 100)) == pytest.approx((120, 200), abs=3)


def test_a_jittered_camera_sees_each_place_on_the_table_as_the_photo_has_it(ramps):
    jitter = "look.fixed_cameras={shift = 0.05, turn_deg = 3, fovy_deg = -4}"
    job = job_with("look.light_strength=0", f"cameras.top.background={ramps}", jitter)
    usual, frame = shots(job, RIG)[TOP], filmed(job)[0][TOP]
    taken = usual.varied(plan_attempt(job, 0).look, TOP)
    points = [(-0.15, 0.25, 0), (0.2, 0.2, 0), (0.05, -0.23, 0)]
    before, after = (shot.camera.project(shot.pose, points)[:, :2] for shot in (usual, taken))
    columns, rows = after.round().astype(int).T
    assert np.abs(after - before).max() > 4
    assert frame.rgb[rows, columns, :2] / 2 == pytest.approx(before, abs=1.2)


def test_each_attempt_puts_all_cameras_in_one_group_and_draws_the_rest_as_before(ramps, quarters):
    plain = job_with(*LIGHT)
    moved = f"cameras.top.moved=[{{eye = [0.3, -0.3, 1], background = '{quarters}'}}, {{}}]"
    job = job_with(
        *LIGHT, f"cameras.top.background={ramps}", moved, "cameras.front.moved=[{}, {eye = [0, -1, 1]}]"
    )
    plans = [plan_attempt(job, index) for index in range(12)]
    assert {plan.camera_group for plan in plans} == {0, 1, 2}
    assert plans[5].model_copy(update={"camera_group": 0}) == plan_attempt(plain, 5)
    eyes = [[shots(job, RIG, group)[key].pose[1, 3] for key in (TOP, FRONT)] for group in range(3)]
    assert eyes == [[-0.304, -0.62], [-0.3, -0.62], [-0.304, -1]]

    sent = pickle.dumps(job)
    ramps.unlink(), quarters.unlink()
    by_group = {plan.camera_group: plan for plan in plans}
    corners = [filmed(pickle.loads(sent), by_group[group])[0][TOP].rgb[0, 0] for group in range(3)]
    assert np.array(corners) == pytest.approx(np.array([(0, 0, 200), RED, (0, 0, 200)]), abs=4)


def test_a_run_is_tied_to_its_backgrounds_but_not_to_their_paths(ramps, quarters, tmp_path):
    def hold(first, second):
        job = job_with(f"cameras.top.background={first}", f"cameras.top.moved=[{{background = '{second}'}}]")
        with (run := Run(tmp_path / "run")).held_for(job.recipe, None, job.inputs):
            run.attempts.mkdir(exist_ok=True)

    hold(ramps, quarters)
    hold(ramps := ramps.rename(tmp_path / "a.png"), quarters := quarters.rename(tmp_path / "b.png"))
    for key, photo in (("background", quarters), ("moved", ramps)):
        with pytest.raises(BadInput, match=f"cameras.top.{key} names has changed"):
            hold(photo, photo)


def test_a_recipe_finds_backgrounds_beside_it_and_is_written_back_whole(tmp_path):
    (path := tmp_path / "r.toml").write_text(
        'task = "fold_towel"\nlook.link_colours = { upper_arm = "#102030" }\n'
        '[cameras.top]\nbackground = "Twin/a.png"\nmoved = [{ eye = [0, 1, 1], background = "Twin/b" }]\n'
    )
    recipe = read_recipe(path)
    found = [recipe.cameras["top"].in_group(group).background for group in range(2)]
    assert found == [str(tmp_path / "Twin/a.png"), str(tmp_path / "Twin/b")]
    path.write_text(recipe_text(recipe))
    assert read_recipe(path) == recipe


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (["cameras.top.background=nowhere.png"], r"cameras\.top\.background: .*no such picture"),
        (["cameras.wrist.background=a.png"], "left_wrist moves"),
        (["cameras.top.moved=[{}]", "cameras.front.moved=[{}, {}]"], "equally long"),
        (["cameras.top.moved=[{eye = [0, 0, 0]}]"], r"cameras\.top\.moved\.0: eye and target"),
        (["cameras.top.centre=[320, 240]"], "not pixels"),
        (["look.link_colours.uper_arm=#102030"], "Did you mean 'upper_arm'"),
    ],
)
def test_what_cannot_be_drawn_is_refused(changes, message):
    with pytest.raises(BadInput, match=message):
        job_with(*changes)


def test_a_links_colour_gives_way_to_that_of_the_arms():
    link, arms = "look.link_colours.hand=#2040f0", "look.arm_colours=#f04020"
    assert recoloured(frames(), frames(link)) == ARMS
    assert not recoloured(frames(arms), frames(arms, link))


def hues_at(job, points, row=0):
    """Which channels are lit where the top camera sees `points`."""
    shot, frame = shots(job, RIG)[TOP], filmed(job, rows=[row])[0][TOP]
    columns, rows = shot.camera.project(shot.pose, points)[:, :2].round().astype(int).T
    return [tuple(200 * (pixel > 0.7 * pixel.max())) for pixel in frame.rgb[rows, columns]]


def test_one_photo_covers_the_table_with_its_top_at_the_far_edge(quarters):
    job = job_with(
        *LIGHT, f"look.table_photos={quarters}", "setup.table=[-0.1, 0.3, -0.3, -0.1]", "scene.y=0.2"
    )
    for across, along in ((0.02, 0.02), (0.18, 0.08)):
        points = [(0.1 + x * across, -0.2 + y * along, 0) for y in (1, -1) for x in (-1, 1)]
        assert hues_at(job, points) == [RED, GREEN, BLUE, YELLOW]


def test_one_photo_covers_the_cloth_from_its_rest_origin_and_a_plain_back_hides_it(quarters):
    back = "look.fabric_back=plain", "look.back_colours=#00c8c8"
    job = job_with(
        *LIGHT, *back, f"look.fabric_photos={quarters}", "scene={width = 0.2, length = 0.3, x = 0, y = 0}"
    )
    towel = plan_attempt(job, 0).tabletop
    for near in (0.07, 0.43):
        places = [towel.size * (0.5 + x * near, 0.5 + y * near) for y in (1, -1) for x in (-1, 1)]
        assert hues_at(job, [towel.follow(towel.positions(), at) for at in places]) == [
            RED,
            GREEN,
            BLUE,
            YELLOW,
        ]
    assert hues_at(job, [(0, 0.12, 0)], row=8) == [(0, 200, 200)]
