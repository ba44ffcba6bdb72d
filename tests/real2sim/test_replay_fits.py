"""The masks that a replay is scored against, and the material that is fitted to them."""

from dataclasses import replace

import numpy as np
import pytest

from foldline.real2sim.replay.masks import Region, Segmenter, is_blank, overlap
from foldline.real2sim.replay.material import Unknown, _sentence, fit_material, plausible
from foldline.real2sim.replay.motion import replay_motion
from foldline.sim1.objects.settings import ClothSettings
from foldline.sim1.tabletop import Tabletop
from tests.twins import Recording

pytestmark = pytest.mark.xdist_group("solver")

RNG = np.random.default_rng(0)
TABLE = np.linspace((150, 120, 90), (220, 190, 150), 160)[None].repeat(120, axis=0)
BENDING = Unknown(key="bending", levels=(1, 4, 16, 64, 256), usual=(2, 128), origin="")


def scene(left, exposure=1.0):
    """A striped cloth `left` pixels from the edge, an arm, and the arm's shadow."""
    picture, truth = TABLE.copy(), np.zeros((120, 160), np.uint8)
    picture[10:50, left + 10 : left + 50] *= 0.6
    picture[70:110, left : left + 50], truth[70:110, left : left + 50] = (30, 60, 180), Region.OBJECT
    picture[70:110, left + 20 : left + 25] = TABLE[70:110, left + 20 : left + 25]
    picture[:60, left : left + 15], truth[:60, left : left + 15] = (35, 35, 35), Region.ARM
    return (exposure * picture + RNG.normal(0, 2, picture.shape)).clip(0, 255).astype(np.uint8), truth


@pytest.mark.parametrize("background", [TABLE.astype(np.uint8), None])
def test_masks_follow_the_picture_through_shadows_and_stripes_that_look_like_the_table(background):
    before, twin = scene(10)
    after, truth = scene(95, exposure=0.9)
    mask = Segmenter([before], [twin], background, solid=True)(after, np.roll(truth, 8, axis=1))

    assert overlap(mask, truth, Region.OBJECT) > 0.9
    assert overlap(mask, truth, Region.ARM) > 0.9
    assert overlap(mask, twin, Region.OBJECT) == 0


@pytest.mark.parametrize("background", [TABLE.astype(np.uint8), None])
def test_a_back_of_another_colour_is_the_cloths_and_the_table_that_it_bares_is_not(background):
    before, unmoved = scene(10)
    after, truth = scene(10, exposure=0.9)
    after[70:90, 10:60] = RNG.normal((110, 170, 130), 2, (20, 50, 3))
    after[90:110, 10:60], truth[90:110] = 0.9 * TABLE[90:110, 10:60], Region.SCENE
    segmenter = Segmenter([before], [unmoved], background, solid=True)
    segmenter.learn_back([after], [unmoved])

    assert overlap(segmenter(after, unmoved), truth, Region.OBJECT) > 0.8


def test_a_wrist_camera_whose_colours_have_drifted_does_not_take_the_bared_table_for_a_back():
    (before, unmoved), (after, truth) = scene(10), scene(95)
    after = np.uint8(after * np.array([0.75, 1, 1.1]))
    segmenter = Segmenter([before], [unmoved], None, solid=True)
    segmenter.learn_back([after], [unmoved])

    assert overlap(segmenter(after, truth), truth, Region.OBJECT) > 0.9


def test_where_the_scene_has_the_arms_colour_is_undecided_and_an_arm_before_the_table_is_not():
    (before, twin), (after, truth), empty = scene(10), scene(60), TABLE.astype(np.uint8)
    for picture in (before, after, empty):
        picture[:, 140:] = 35
    undecided = Segmenter([before], [twin], empty, solid=True).undecided(after)

    assert undecided[:, 142:].all()
    assert not undecided[:, :138].any() and (truth[:, :138] == Region.ARM).any()


def test_an_object_that_was_never_seen_is_not_known():
    picture, twin = scene(10)
    segmenter = Segmenter([picture], [twin * (twin == Region.ARM)], None, solid=True)

    assert segmenter.knows(Region.ARM)
    assert not segmenter.knows(Region.OBJECT)


def test_a_black_frame_is_blank_and_a_dim_one_is_not():
    assert is_blank(RNG.integers(4, size=(60, 80, 3), dtype=np.uint8))
    assert not is_blank(scene(10, exposure=0.15)[0])


@pytest.mark.parametrize("overlaps", [[0.8, 0.8, 0.801, 0.8, 0.8], [0.1, 0.1, 0.3, 0.1, 0.1]])
def test_overlaps_that_are_alike_or_all_poor_decide_nothing(overlaps):
    assert plausible(BENDING, np.array([overlaps]).T) is None


@pytest.mark.parametrize(
    ("overlaps", "within"),
    [
        ([0.6, 0.7, 0.9, 0.7, 0.6], (8, 32)),
        ([0.9, 0.9, 0.7, 0.6, 0.6], (0, 8)),
        ([0.6, 0.6, 0.6, 0.6, 0.9], (128, 256)),
    ],
)
def test_a_range_closes_in_on_the_best_levels_even_beyond_the_usual_ones(overlaps, within):
    low, high = plausible(BENDING, np.array([overlaps]).T)

    assert within[0] < low < high <= within[1]


@pytest.mark.parametrize(("bounds", "claim"), [((3, 150), "says little"), ((8, 32), "puts the bending at")])
def test_a_range_that_is_nearly_the_usual_one_is_not_called_the_videos(bounds, claim):
    assert claim in _sentence(BENDING, bounds, True, np.ones((5, 1)))


def test_episodes_that_disagree_decide_nothing():
    assert plausible(BENDING, np.array([[0.9, 0.8, 0.7, 0.6, 0.5], [0.52, 0.6, 0.7, 0.8, 0.9]]).T) is None


@pytest.fixture(scope="module")
def recording():
    return Recording.make(1)


def test_the_fit_scores_replays_against_the_video_and_leaves_what_the_user_fixed(recording, tmp_path):
    recording.write(tmp_path)
    pairs = list(zip(recording.episodes, recording.fits, strict=True))
    found = fit_material(recording.rig, pairs, ClothSettings(bending=3e-5), {"bending"}, tmp_path / "twin")

    assert found.settings.bending == (3e-5, 3e-5)
    assert set(found.notes) == {"table_friction"}
    assert found.overlap > 0.75


def test_with_nothing_to_replay_the_range_is_that_of_measured_fabrics(recording, tmp_path):
    untouched = [(recording.episodes[0], recording.fits[0].model_copy(update={"contacts": ()}))]
    found = fit_material(recording.rig, untouched, ClothSettings(density=0.1), (), tmp_path)

    assert found.settings.bending == (1.2e-6, 3.5e-5)
    assert "not fitted" in found.notes["bending"]
    assert found.overlap is None


def test_a_replay_keeps_the_recorded_times_and_the_joints_beyond_the_models_limits(recording):
    state = recording.episodes[0].state[:3].copy()
    state[:, 0] = 0, 1, 4
    motion = replay_motion(
        recording.rig, replace(recording.episodes[0], time=np.array([0, 0.1, 0.5]), state=state), None, ()
    )

    assert [joints[0] for joints, _ in motion.seen([0, 2], 0.2)] == pytest.approx([0, 2.5])
    assert motion.seen([2], 0)[0][0][0] > recording.rig.limits[1, 0]


def test_an_episode_with_a_towel_of_another_size_gets_values_of_its_own(recording, tmp_path):
    recording.write(tmp_path)
    episode, fit = recording.episodes[0], recording.fits[0]
    other = fit.model_copy(
        update={"tabletop": Tabletop(width=0.17, length=0.14, x=-0.04, y=-0.02, vertices=11)}
    )
    pairs = [(replace(episode, name="odd"), other), (episode, fit), (replace(episode, name="same"), fit)]
    found = fit_material(recording.rig, pairs, ClothSettings(), {"bending"}, tmp_path / "twin")

    assert {name: list(values) for name, values in found.own.items()} == {"odd": ["table_friction"]}
