"""Things on the table and the floor that the task never meets."""

import numpy as np
import pytest
from scipy.spatial import KDTree

from foldline.jobs.runs.plan import plan_attempt
from foldline.sim1.clutter_layout import CLEARANCE, place_clutter
from foldline.sim1.render import Label
from foldline.sim1.rigs.shapes import rig_parts
from tests.jobs.variations.sweeps import FRONT, TOP, filmed, job_with, rig_named, sweep

CLUTTER = ("look.clutter=25", "look.floor_clutter=6", "look.clutter_size=[0.05, 0.2]")


def surface(vertices, faces):
    shares = np.array([(a, b, 12 - a - b) for a in range(13) for b in range(13 - a)]) / 12
    return np.unique((shares @ vertices[faces]).reshape(-1, 3).round(3), axis=0)


@pytest.mark.parametrize("name", ["aloha", "so101"])
def test_clutter_is_never_touched_and_stands_on_something(name):
    job, rig = (
        job_with(*CLUTTER, f"rig={name}", "scene.props=[{shape='bar', x=0, y=0.3, length=0.5}]"),
        rig_named(name),
    )
    plan = plan_attempt(job, 0)
    rollout, faces = sweep(rig, plan.tabletop), plan.tabletop.mesh.faces
    parts, instants = (
        [*rig_parts(rig), plan.tabletop.props[0].part()],
        list(zip(rollout.state, rollout.vertices, strict=True)),
    )
    things = place_clutter(plan.look, rig, parts, faces, instants)
    tree = KDTree(np.vstack([surface(thing.vertices, thing.faces) for thing in things]))
    shells = [surface(part.vertices, part.faces)[::7] for part in parts]
    for state, vertices in instants:
        poses = [np.eye(4) if part.fixed else rig.pose(state).link_in_world[part.link] for part in parts]
        points = [shell @ pose[:3, :3].T + pose[:3, 3] for shell, pose in zip(shells, poses, strict=True)]
        assert np.isinf(
            tree.query(np.vstack([*points, surface(vertices, faces)]), distance_upper_bound=CLEARANCE)[0]
        ).all()

    low, high = np.reshape(rig.table, (2, 2)).T
    over_the_table, above = (
        ((tree.data[:, :2] > low) & (tree.data[:, :2] < high)).all(axis=1),
        tree.data[:, 2] >= 0,
    )
    np.testing.assert_array_equal(over_the_table, above)
    assert (tree.data[above, 2].min(), tree.data[:, 2].min()) == (0, -0.75)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_clutter_is_labelled_as_props_and_hides_none_of_the_object_from_fixed_cameras(seed):
    common = (f"seed={seed}", "look.fixed_cameras.orbit_deg=[-60, 60]")
    bare, full = (filmed(job_with(*common, *more), rows=[0, 8]) for more in ((), CLUTTER))
    for before, after in zip(bare, full, strict=True):
        for key in (TOP, FRONT):
            differs = before[key].mask != after[key].mask
            assert set(after[key].mask[differs].tolist()) == {Label.PROP}
            assert Label.OBJECT not in before[key].mask[differs]


def test_clutter_stands_in_one_place_whichever_frames_are_filmed():
    job = job_with(*CLUTTER)
    np.testing.assert_array_equal(filmed(job)[0][TOP].rgb, filmed(job, rows=range(9))[0][TOP].rgb)
