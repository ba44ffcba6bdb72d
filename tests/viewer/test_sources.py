import shutil

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from foldline import api
from foldline.errors import BadInput
from foldline.jobs.held import set_by_the_user
from foldline.jobs.placing import movable, moved_values, save_moved
from foldline.jobs.recipes.reader import read_recipe
from foldline.sim1.cameras import own_pose
from foldline.viewer.recipe import RecipeSource
from foldline.viewer.view import open_source
from tests.twins import KEY, Recording

pytestmark = pytest.mark.xdist_group("solver")

TURN = Rotation.from_euler("z", 10, degrees=True)


@pytest.fixture(scope="module")
def recording():
    return Recording.make()


def test_a_recipes_camera_shows_the_real_frame_over_the_simulated_one(recording, tmp_path):
    source = RecipeSource(read_recipe(recording.write(tmp_path)[1], [f"reference.path={tmp_path / 'real'}"]))
    clip = source.clip(name := next(iter(source.verdicts)))
    real = recording.episodes[int(name)].videos[KEY].read([3])[0].astype(int)
    source.opacity = 1
    assert np.median(np.abs(clip.pictures(3)["top"] - real)) < 4
    source.opacity = 0
    assert np.abs(clip.pictures(3)["top"] - real).mean() > np.abs(clip.real(3)["top"] - real).mean() + 2


def test_a_replay_is_viewed_without_its_recipe_or_its_recordings(recording, tmp_path):
    (inputs := tmp_path / "inputs").mkdir()
    record = api.replay_dataset(*recording.write(inputs), tmp_path / "out", episodes=["0"]).episodes[0]
    shutil.rmtree(inputs)
    clip = open_source(str(tmp_path / "out")).clip("0")
    assert clip.state == pytest.approx(recording.episodes[0].state[list(record.rows)], abs=1e-5)
    assert np.abs(clip.vertices[-1] - clip.vertices[0]).max() > 0.02
    assert next(iter(clip.pictures(len(clip.time) - 1).values())).shape[1] == 3 * 320


@pytest.fixture
def plain(tmp_path):
    (path := tmp_path / "plain.toml").write_text('task = "fold_towel"\nseed = 0\n')
    return path, RecipeSource(read_recipe(path))


def test_what_is_moved_is_saved_and_held_and_nothing_else_changes(plain):
    path, source = plain
    recipe, rig, values = source.job.recipe, source.rig, {}
    for section in ("cameras.cam_high", "setup.left_base", "scene"):
        values |= moved_values(recipe, rig, section, movable(recipe, rig)[section] + (0.02, 0, 0.01), TURN)
    saved = read_recipe(save_moved(path, recipe, values, " new "))
    now = RecipeSource(saved).job.recipe
    before, after = (own_pose("", one.cameras["cam_high"], rig) for one in (recipe, now))
    assert after[:3, 3] - before[:3, 3] == pytest.approx((0.02, 0, 0.01), abs=1e-4)
    assert after[:3, :3] == pytest.approx(TURN.as_matrix() @ before[:3, :3], abs=1e-3)
    assert list(dict(now.setup.left_base).values()) == pytest.approx([-0.449, -0.019, 0.03, 10])
    assert (*now.scene.x, *now.scene.yaw_deg) == pytest.approx((-0.03, 0.07, -10, 30))
    assert now.cameras | {"cam_high": None} == recipe.cameras | {"cam_high": None}
    assert (now.cloth, now.craft.backend) == (recipe.cloth, "none") and saved.craft == read_recipe(path).craft
    assert set_by_the_user(saved)[1].items() >= values.items()


@pytest.mark.parametrize("name", ["", "plain", "plain.toml", "../up.toml", "/tmp/x.toml", "a\nb"])
def test_a_name_that_is_taken_or_is_a_path_is_refused(plain, name):
    path, source = plain
    with pytest.raises(BadInput, match=r"Give a file name|already exists"):
        save_moved(path, source.job.recipe, {"scene.x": [0, 0]}, name)
    assert list(path.parent.iterdir()) == [path] and "scene" not in path.read_text()


def test_the_notes_on_a_recipe_are_shown(tmp_path):
    (path := tmp_path / "guessed.toml").write_text('task = "fold_towel"\ncameras.mine = {}\n')
    assert any("taken as overhead" in text for text in open_source(str(path)).clip("start").remarks)
