"""A reference whose state and action hold more than the joints."""

from dataclasses import replace

import numpy as np
import pytest

from foldline import api
from foldline.datasets import open_dataset, write_lerobot
from foldline.errors import BadInput
from foldline.jobs.resolve import resolve
from foldline.real2sim.reference import Reference
from foldline.sim1.rigs import Rig
from tests.factories import make_episode, make_schema
from tests.jobs.restyling_doubles import inline  # noqa: F401

RIG, FPS = Rig("so101"), 5
STATE = ("left_eef_x", *RIG.joints, "left_elbow_flex.vel", "right_elbow_flex.vel", "left_elbow_flex.torque")
ACTION = (*RIG.joints, "base_x", "base_theta")


def degrees_a_second(angles):
    return np.degrees(np.diff(angles, prepend=angles[0])) * FPS


@pytest.fixture
def recipe(tmp_path):
    """The right velocity is noisy. The base is parked at an x, and turns in one episode."""
    schema, episodes = replace(make_schema(fps=FPS, joints=STATE, cameras={}), action_names=ACTION), []
    for number in range(4):
        rng = np.random.default_rng(number)
        joints = RIG.start + rng.normal(0, 0.02, (20, 12)).cumsum(axis=0)
        joints[:, RIG.grippers] = rng.random((20, 2))
        noisy = degrees_a_second(joints[:, 8]) + rng.normal(0, 5, 20)
        state = np.column_stack(
            [np.sin(joints[:, 0]), joints, degrees_a_second(joints[:, 2]), noisy, rng.random(20)]
        )
        action = np.column_stack([joints, np.full(20, 1.5), np.linspace(0, number == 3, 20)])
        episodes.append(
            make_episode(number, length=20, schema=schema, state=np.float32(state), action=np.float32(action))
        )
    write_lerobot(tmp_path / "real", schema, episodes)
    api.init(tmp_path / "r.toml", "straighten_rope", reference=tmp_path / "real")
    return api.read_recipe(tmp_path / "r.toml")


@pytest.mark.usefixtures("solver", "inline")
def test_no_column_of_a_mix_tells_synthetic_episodes_from_real_ones(recipe, tmp_path):
    assert (recipe.rig, len(recipe.reference.joints)) == ("so101", 12)
    quick = api.read_recipe(recipe, "rope.vertices=12", "motion.duration=4", "motion.source=script")
    api.generate(quick, tmp_path / "run", episodes=1)
    api.export(tmp_path / "run", tmp_path / "mix", real_share=0.5)
    mix = open_dataset(tmp_path / "mix")

    assert mix.schema.state_names == (*RIG.joints, "left_elbow_flex.vel")
    assert mix.schema.action_names == (*RIG.joints, "base_x")
    assert {episode.provenance["origin"] for episode in mix.episodes} == {"reference", "synthetic"}
    for episode in mix.episodes:
        assert np.ptp(episode.state[:, -1]) > 1 and (episode.action[:, -1] == 1.5).all()
        np.testing.assert_allclose(episode.state[:, -1], degrees_a_second(episode.state[:, 2]), atol=0.01)
    assert "left_elbow_flex.torque" in (tmp_path / "mix/README.md").read_text()


@pytest.mark.parametrize(
    ("change", "said"),
    [("column=left_gripper", "no joint"), ("velocity_of=left_eef_x", "unknown velocity_of")],
)
def test_a_derived_column_that_cannot_be_is_refused(recipe, change, said):
    with pytest.raises(BadInput, match=said):
        resolve(
            api.read_recipe(recipe, f"reference.derived.0.{change}"), Reference.named_by(recipe.reference)
        )


def test_a_policy_is_shown_a_velocity_that_looks_back(recipe):
    central = api.read_recipe(recipe, "reference.derived.0.difference=central")
    columns = resolve(central, Reference.named_by(recipe.reference))[0].joint_map(RIG).state
    readings = np.float32([RIG.start, RIG.start + 0.1])
    assert columns.latest(readings, FPS)[-1] == pytest.approx(np.degrees(0.1) * FPS, rel=1e-3)
    assert columns.bounds(RIG.limits)[:, -1].tolist() == [-np.inf, np.inf]
