"""`init` on a drawn recording whose camera, joint zeros, lag and towel are hidden from it."""

import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage.data import astronaut

from foldline import api
from foldline.datasets import CameraFormat, Episode, JointMap, Schema, VideoArray, open_dataset, write_lerobot
from foldline.datasets.episode import Label
from foldline.real2sim.joints.guess import own_columns
from foldline.real2sim.twin.episodes import fit_episode
from foldline.real2sim.twin.record import Twin
from foldline.sim1.cameras import own_pose
from foldline.sim1.render import Camera, LookSettings, draw_look, look_at
from foldline.sim1.rigs import Rig, Setup
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.video import Shot, stills
from tests.twins import in_columns, reaching

pytestmark = [pytest.mark.xdist_group("twin"), pytest.mark.slow]

FPS, ROWS, LAG, KEY = 10, 62, 2, "observation.images.side"
CAMERA = Camera(height=180, width=240, fovy_deg=58, pixel_aspect=0.75)
EYES, TARGET = [(0.33, 0.12, 0.36), (-0.3, 0.16, 0.4)], (0, -0.14, 0.06)
PLACES = [0, 0, 1, 0, 1]
OFFSETS = np.radians([0, 3, -4, 2, 0, 0])
BLUE, RED = np.array([32, 64, 192]), "#c04030"
GRASP, RELEASE = 36, 50
PORTRAIT = astronaut()[::3, ::3][14:66, 49:101]
RIG = Rig("so101", Setup(arms=1))


def towel(number):
    return Tabletop(
        width=0.2, length=0.14, x=0.02 * number - 0.03, y=-0.02, yaw_deg=5 * number - 8, vertices=11
    )


def episode(number):
    """The hand waves, closes in the air, and then slides the towel by a point 2 cm inside its near edge.

    Once it is let go, the towel is green, as if it had been turned over.
    """
    grasp, slid = towel(number).point(0.03, -0.05, 0.005), np.array([-0.09, 0.01, 0])
    stops = {
        0: (-0.1, -0.14, 0.13), 9: (0.12, -0.1, 0.1), 17: (0.02, -0.02, 0.14), 25: (-0.08, -0.1, 0.08),
        30: grasp + np.array([0, 0, 0.06]), 33: grasp, GRASP + 2: grasp, RELEASE - 2: grasp + slid,
        RELEASE + 3: grasp + slid, ROWS - 1: (-0.15, -0.16, 0.14),
    }  # fmt: skip
    rows = np.arange(ROWS)
    path = np.column_stack(
        [np.interp(rows, list(stops), axis) for axis in np.transpose(list(stops.values()))]
    )
    true = reaching(RIG, path)
    true[:, 4] += np.interp(rows, [0, 10, 20, 28], [0, 0.6, -0.5, 0])
    true[:, 5] = np.interp(
        rows, [10, 12, 16, 18, GRASP - 2, GRASP, RELEASE, RELEASE + 2], [0.3, 0, 0, 0.3] * 2
    )
    moved = np.outer(np.interp(rows, (GRASP + 2, RELEASE - 2), (0, 1)), slid)
    colours = {"fabric": "plain", "fabric_colours": "#2040c0", "table": "tiles", "arm_colours": RED}
    look = draw_look(LookSettings(**colours, background="room"), np.random.default_rng(3))
    shots = {KEY: Shot(mount=None, camera=CAMERA, pose=look_at(EYES[PLACES[number]], TARGET))}
    instants = [(true[row], towel(number).positions() + moved[row]) for row in np.maximum(rows - LAG, 0)]
    drawn = [frame[KEY] for frame in stills(RIG, towel(number), look, instants, shots)]
    frames = np.array([frame.rgb for frame in drawn])
    for row in range(RELEASE, ROWS):
        cloth = drawn[row].mask == Label.OBJECT
        frames[row][cloth] = frames[row][cloth][:, [0, 2, 1]]
    frames[:, :52, :52] = PORTRAIT
    video = VideoArray(frames)
    state = np.float32(true - OFFSETS)
    return Episode(
        name=str(number), task="Slide.", time=rows / FPS, state=state, action=state, videos={KEY: video}
    )


def write(folder, episodes):
    names = tuple(column.column for column in own_columns(RIG))
    cameras = {KEY: CameraFormat(height=CAMERA.height, width=CAMERA.width)}
    schema = Schema(
        fps=FPS, robot_type="so101_follower", state_names=names, action_names=names, cameras=cameras
    )
    write_lerobot(folder, schema, [in_columns(RIG, one) for one in episodes])
    return folder


@pytest.fixture(scope="module")
def recorded():
    return [episode(number) for number in range(len(PLACES))]


@pytest.fixture(scope="module")
def fitted(recorded, tmp_path_factory):
    folder = tmp_path_factory.mktemp("twin")
    said = api.init(folder / "slide.toml", reference=write(folder / "real", recorded[:3]), units="degrees")
    recipe = api.read_recipe(folder / "slide.toml")
    return recipe, Twin.load(Path(recipe.reference.twin)), said, folder


def in_rig(recipe, folder, one):
    schema = open_dataset(folder / "real").schema
    return JointMap.build(recipe.reference.joints, schema, RIG.joints).to_rig(in_columns(RIG, one))


def test_both_places_of_the_camera_are_found_with_its_lens_and_its_lag(fitted):
    recipe, twin, _, _ = fitted
    camera = recipe.cameras["side"]
    assert (recipe.rig, recipe.setup.arms, len(camera.moved)) == ("so101", 1, 1)
    assert abs(camera.fovy_deg - 58) < 1.5 and abs(camera.pixel_aspect - 0.75) < 0.02
    for fit in twin.episodes:
        true, found = look_at(EYES[PLACES[int(fit.name)]], TARGET), own_pose("", fit.cameras["side"], RIG)
        assert np.linalg.norm((true - found)[:3, 3]) < 0.015
        assert np.abs(true - found)[:3, :3].max() < np.radians(1.5)
        assert abs(fit.lags["side"] * FPS - LAG) < 0.3


def test_the_joint_map_undoes_the_offsets(fitted, recorded):
    errors = in_rig(fitted[0], fitted[3], recorded[0]).state - recorded[0].state - OFFSETS
    assert np.abs(np.degrees(errors[:, :4])).max() < 1


def test_each_towel_is_found_and_only_the_closing_on_it_is_a_grasp(fitted):
    for fit in fitted[1].episodes:
        true = towel(int(fit.name))
        assert np.abs(fit.tabletop.positions()[[0, -1]] - true.positions()[[0, -1]]).max() < 0.008
        (grasp,) = fit.contacts
        assert (grasp.kind, grasp.first, grasp.last) == ("grasp", GRASP, RELEASE)
        assert np.allclose(grasp.place, (0.13, 0.02), atol=0.01)
        assert not fit.notes
    assert fitted[0].motion.source == "demos"


def test_the_look_has_the_towel_in_its_texture_and_neither_it_nor_the_arm_in_the_background(fitted):
    recipe = fitted[0]
    texture, empty = (
        np.asarray(Image.open(p), float)
        for p in (recipe.look.fabric_photos[0], recipe.cameras["side"].background)
    )

    def share_like(picture, colour):
        return np.mean(
            np.linalg.norm(
                picture / picture.sum(axis=2, keepdims=True).clip(1) - colour / colour.sum(), axis=2
            )
            < 0.1
        )

    assert share_like(texture, BLUE) > 0.9 and share_like(empty[60:], BLUE) < 0.002
    assert share_like(empty[60:], np.array([192, 64, 48])) < 0.002
    table = np.asarray(Image.open(recipe.look.table_photos[0]), float)
    assert max(share_like(picture, BLUE[[0, 2, 1]]) for picture in (empty[60:], table)) < 0.002
    red, green, blue = bytes.fromhex(recipe.look.link_colours["upper_arm"][1:])
    assert red > 2 * green > 2 * blue * 0.9


def test_a_portrait_on_the_wall_has_no_face_in_either_places_background(fitted):
    def detail(picture):
        return np.abs(np.diff(picture[14:38, 14:38].mean(axis=2), axis=0)).mean()

    camera = fitted[0].cameras["side"]
    for place in (camera, *camera.moved):
        assert detail(np.asarray(Image.open(place.background))) < 0.2 * detail(PORTRAIT)


def test_the_recipe_is_short_and_says_how_well_the_camera_is_known(fitted):
    text = (fitted[3] / "slide.toml").read_text()
    assert len(text.splitlines()) < 130 and "Position ± " in text
    assert tomllib.loads(text)["reference"]["twin"] == "slide.twin"
    assert any("all are fitted" in sentence for sentence in fitted[2])


def test_episodes_that_begin_with_the_same_motion_each_have_their_own_fit_and_a_trimmed_one_has_none(fitted):
    _, twin, _, folder = fitted
    episodes = open_dataset(folder / "real").episodes
    assert [twin.fit_of(one).name for one in episodes] == ["0", "1", "2"]
    assert twin.fit_of(replace(episodes[1], name="7")).name == "1"
    copies = [twin.episodes[1].model_copy(update={"name": name}) for name in "ab"]
    assert twin.model_copy(update={"episodes": copies}).fit_of(replace(episodes[1], name="b")).name == "b"
    assert twin.fit_of(replace(episodes[1], state=episodes[1].state[5:])) is None
    assert "nan" not in (folder / "slide.toml").read_text().split()


def test_an_unseen_episode_needs_no_frame_from_after_the_touch(fitted, recorded, tmp_path):
    recipe, twin, _, folder = fitted
    rig, whole = Rig(recipe.rig, recipe.setup), in_rig(recipe, folder, recorded[4])
    frames = whole.videos[KEY].read().copy()
    frames[33:] = 0
    fits = [
        fit_episode(twin, rig, recipe.cameras, one, towel(0), tmp_path)
        for one in (whole, replace(whole, videos={KEY: VideoArray(frames)}))
    ]
    assert fits[0] == fits[1]
    assert np.linalg.norm(np.subtract(fits[0].cameras["side"].eye, EYES[1])) < 0.015
    assert np.abs(fits[0].tabletop.positions()[[0, -1]] - towel(4).positions()[[0, -1]]).max() < 0.008


def test_what_the_empty_scene_shows_too_is_a_mat_and_no_object(fitted, recorded, tmp_path):
    recipe, twin, _, folder = fitted
    whole = in_rig(recipe, folder, recorded[3])
    Image.fromarray(whole.videos[KEY].read([0])[0]).save(empty := tmp_path / "empty.png")
    cameras = {"side": recipe.cameras["side"].model_copy(update={"background": str(empty)})}
    fit = fit_episode(twin, Rig(recipe.rig, recipe.setup), cameras, whole, towel(0), tmp_path)
    assert fit.tabletop is None and fit.notes[-1].startswith("Nothing flat")


def test_video_that_is_not_of_these_joints_is_no_fit(recorded, tmp_path):
    backwards = replace(recorded[0], videos={KEY: VideoArray(recorded[0].videos[KEY].read()[::-1].copy())})
    said = api.init(tmp_path / "r.toml", reference=write(tmp_path / "real", [backwards]), units="degrees")
    recipe = api.read_recipe(tmp_path / "r.toml")
    assert any(sentence.startswith("Camera side is not fitted: ") for sentence in said)
    assert recipe.cameras["side"].eye is None and "side" in Twin.load(Path(recipe.reference.twin)).unfitted


def test_an_episode_whose_hands_never_come_down_has_no_object_and_says_why(fitted, recorded, tmp_path):
    recipe, twin, _, folder = fitted
    whole = in_rig(recipe, folder, recorded[3])
    video = VideoArray(whole.videos[KEY].read()[:24])
    start = replace(
        whole, time=whole.time[:24], state=whole.state[:24], action=whole.action[:24], videos={KEY: video}
    )
    fit = fit_episode(twin, Rig(recipe.rig, recipe.setup), recipe.cameras, start, towel(0), tmp_path)
    assert (fit.tabletop, fit.contacts, fit.notes) == (None, (), ("No hand comes down to the table.",))


def test_a_closing_just_above_the_towel_gets_a_note(fitted, recorded, tmp_path):
    recipe, twin, _, folder = fitted
    whole = in_rig(recipe, folder, recorded[3])
    state, rows = whole.state.copy(), slice(GRASP - 2, None)
    # It dips to the table with open fingers, and closes once it has risen again.
    state[rows, :4] = reaching(RIG, [towel(3).point(0.03, -0.05, 0.08)])[0, :4]
    state[rows, 5] = np.roll(state[:, 5], 4)[rows]
    fit = fit_episode(
        twin, Rig(recipe.rig, recipe.setup), recipe.cameras, replace(whole, state=state), towel(0), tmp_path
    )
    assert not fit.contacts and "cm above the table, and takes nothing" in fit.notes[0]
