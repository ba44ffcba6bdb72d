import errno
import shutil
from copy import deepcopy

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from foldline.datasets import open_dataset
from foldline.errors import BadInput, FellShort
from foldline.jobs.attempts.simulate import run_attempts
from foldline.jobs.recipes.reader import build_recipe, read_recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.plan import plan_attempt
from foldline.jobs.teleop.recordings import open_recordings
from foldline.jobs.teleop.session import Session
from foldline.real2sim.reference import Reference
from foldline.real2sim.replay.motion import middle_material
from foldline.reporter import Reporter
from foldline.viewer.teleop import ALONE, MIRRORED, TOGETHER, move, turn_of
from foldline.viewer.view import open_source

pytestmark = pytest.mark.xdist_group("solver")

RECIPE = {
    "task": "fold_towel",
    "fps": 10,
    "cameras": {"top": {"height": 48, "width": 64}},
}
UP = np.array([0, 0, 1.0])


def recordings_in(folder, *changes):
    return open_recordings(build_recipe(deepcopy(RECIPE), changes, "test"), str(folder / "shown"), Reporter())


@pytest.fixture
def session(tmp_path):
    return Session(recordings_in(tmp_path).job, 0)


def settle(session):
    while session.step():
        pass


def go(session, place):
    move(session, 0, place, Rotation.identity(), ALONE)
    while session.moving:
        session.step()


def take_a_corner(session):
    """It gives that corner, and the one across from it."""
    towel = session.plan.tabletop
    corner, other = (towel.point(*side * (towel.size / 2 - 0.015), 0) for side in (-1, 1))
    go(session, corner + 0.06 * UP)
    move(session, 0, corner, Rotation.identity(), ALONE)
    session.grip([True, False])
    go(session, corner + 0.04 * UP)  # Sent before the fingers have closed
    return corner, other + 0.02 * UP


def carry(session, corner, other):
    for share, height in ((0.3, 0.13), (0.7, 0.13), (1, 0)):
        go(session, corner + share * (other - corner) + height * UP)


def full_disk(plan, rollout):
    raise OSError(errno.ENOSPC, "No space left on device")


def let_go(session):
    session.grip([False, False])
    session.withdraw()


@pytest.mark.parametrize(("link", "other"), [(ALONE, (0, 0)), (TOGETHER, (1, 1)), (MIRRORED, (-1, 1))])
def test_the_other_hand_stays_follows_or_mirrors(session, link, other):
    move(session, 0, session.ready[0, :3] + (0.03, 0.02, 0), Rotation.from_rotvec(0.3 * UP), link)
    settle(session)
    reached = session.rig.pinch_poses([session.simulator.state])[0, :, :2, 3] - session.ready[:, :2]
    assert reached == pytest.approx(np.array([(1, 1), other]) * (0.03, 0.02), abs=0.003)
    assert [turn_of(session, arm).as_rotvec()[2] for arm in (0, 1)] == pytest.approx([0.3, 0.3 * other[0]])


def test_undo_goes_back_to_the_open_hand_at_its_grasp(session):
    flat = session.simulator.vertices.copy()
    corner, other = take_a_corner(session)
    carry(session, corner, other)
    assert (
        session.simulator.holding == [True, False] and np.abs(session.simulator.vertices - flat).max() > 0.2
    )
    session.undo()
    assert session.closed == session.simulator.holding == [False, False]
    assert np.abs(session.simulator.vertices - flat).max() < 0.005
    assert session.target[0, :2] == pytest.approx(corner[:2], abs=0.002)


def test_an_episode_that_is_refused_can_be_finished_and_gives_a_dataset_and_a_new_task(session, tmp_path):
    with pytest.raises(FellShort, match="ends as it began"):
        session.confirm("", full_disk)
    carry(session, *take_a_corner(session))
    with pytest.raises(FellShort, match="still holds"):
        session.confirm("", full_disk)
    assert session.simulator.holding == [True, False]
    let_go(session)
    with (recordings := recordings_in(tmp_path)).held():
        with pytest.raises(FellShort, match="No space left"):
            session.confirm("", full_disk)
        session.confirm(" Fold it diagonally. ", recordings.keep)
    with (again := recordings_in(tmp_path)).held():  # As after a kill, with no dataset yet
        assert again.write()[0] == 1
    (episode,) = open_dataset(tmp_path / "shown").episodes
    assert episode.task == "Fold it diagonally." and len(episode.videos["observation.images.top"]) == len(
        episode
    )
    assert episode.provenance["simulated"] is episode.provenance["teleoperated"] is True

    recipe = read_recipe(recordings.folder / "recipe.toml", ["motion.recovery.share=0"])
    results = run_attempts(resolve(recipe, Reference.named_by(recipe.reference))[0], range(5))
    accepted = [rollout.settled for _, reason, rollout in results if not reason]
    assert len(accepted) >= 2 and all(np.linalg.norm(one[0] - one[-1]) < 0.08 for one in accepted)
    for change in ("fps=20", "scene.width=0.2", "look.table=steel"):
        with (
            pytest.raises(BadInput, match=f"{change.partition('=')[0]} was"),
            recordings_in(tmp_path, change).held(),
        ):
            pass
    assert open_source(str(tmp_path / "shown")).clip("0").pictures(5)["top, plain"].shape == (48, 64, 3)

    alone = shutil.copytree(tmp_path / "shown", tmp_path / "elsewhere/copy")
    given = build_recipe(deepcopy(RECIPE), ["motion.source=demos", f"motion.demos.path={alone}"], "test")
    (source,) = resolve(given, None)[0].library.sources
    assert (source.hands, source.tabletop.x) == ([0], session.plan.tabletop.x)

    edited = recordings.folder / "recipe.toml"
    edited.write_text(text := edited.read_text() + "# Mine\n")
    assert "was edited" in recordings.write()[1] and edited.read_text() == text


def test_a_folder_that_holds_anything_else_is_left_alone(tmp_path):
    (tmp_path / "shown").mkdir()
    (tmp_path / "shown/mine.txt").write_text("mine")
    with pytest.raises(BadInput, match="holds something other"), recordings_in(tmp_path).held():
        pass
    assert [path.name for path in tmp_path.rglob("*")] == ["shown", "mine.txt"]


def test_a_camera_cannot_be_added_to_a_dataset_and_its_layouts_may_change(tmp_path):
    with (recordings := recordings_in(tmp_path)).held():
        (recordings.folder / "attempts/000000").mkdir(parents=True)
    with recordings_in(tmp_path, "scene.x=[0,0.01]", "episodes=3").held():
        pass
    with (
        pytest.raises(BadInput, match=r"cameras\.front\.\w+ was left out"),
        recordings_in(tmp_path, "cameras.front.mount=front").held(),
    ):
        pass


def test_every_episode_has_the_material_that_a_replay_would_use(tmp_path):
    changes = ("cloth.bending=[1e-6,1e-4]", "cloth.table_friction=[0.2,0.8]")
    job = recordings_in(tmp_path, *changes).job
    first, second = (plan_attempt(job, index).tabletop.material for index in (0, 1))
    assert first == second == middle_material(build_recipe(deepcopy(RECIPE), changes, "test").cloth)
    assert (first.bending, first.table_friction) == pytest.approx((1e-5, 0.5))
