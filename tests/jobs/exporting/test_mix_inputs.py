"""What a mix is made from: one set of units, and weights in which validation had no part."""

from dataclasses import replace

import numpy as np
import pytest

from foldline.alignment import Descriptor, Descriptors, assess, write_report
from foldline.datasets import JointColumn, open_dataset, write_csv, write_lerobot
from foldline.errors import BadInput
from foldline.jobs.exporting import export
from foldline.jobs.exporting.report import mix_weights, read_weights
from foldline.jobs.recipes.recipe import Recipe
from foldline.real2sim.joints.comparison import refuse_other_units
from tests.factories import make_episode, make_schema

JOINTS = [f"{side}_{joint}" for side in ("left", "right") for joint in ("pan", "lift", "elbow", "gripper")]
SCHEMA = make_schema(joints=JOINTS, cameras={})
# An angle's scale and offset, and a gripper's
UNITS = {
    "radians": (1, 0, 1, 0),
    "degrees": (57.3, 0, 100, 0),
    "ticks": (651.9, 2048, 1250, 2000),
    "radians, with grippers to 100": (1, 0, 100, 0),
    "degrees from another zero": (57.3, 120, 100, 0),
}


def in_units(name, seed):
    scale, offset = np.tile(np.reshape(UNITS[name], (2, 2))[[0, 0, 0, 1]], (2, 1)).T
    swings = np.sin(np.linspace(0, 3, 40))[:, None] * np.random.default_rng(seed).uniform(0.2, 0.7, 8)
    values = (swings * scale + offset).astype(np.float32)
    joints = [
        JointColumn(column=n, joint=n, scale=s, offset=o)
        for n, s, o in zip(JOINTS, scale, offset, strict=True)
    ]
    return [make_episode(length=40, schema=SCHEMA, state=values, action=values)], joints


@pytest.mark.parametrize("theirs", UNITS)
@pytest.mark.parametrize("ours", UNITS)
def test_only_episodes_in_the_runs_units_are_mixed(ours, theirs):
    (made, joints), (real, _) = in_units(ours, 0), in_units(theirs, 1)
    if ours == theirs:
        assert refuse_other_units(real, made, SCHEMA, joints, "real") is None
    else:
        with pytest.raises(BadInput, match="units or zeros are not the run's"):
            refuse_other_units(real, made, SCHEMA, joints, "real")


@pytest.mark.parametrize("resting", [0, 1e-4])
def test_grippers_that_are_never_used_are_mixed_whatever_their_noise(resting):
    ((made,), joints), ((real,), _) = in_units("radians", 0), in_units("radians", 1)
    real.state[:, [3, 7]], made.state[:, [3, 7]] = resting, np.random.default_rng(0).normal(0, 0.003, (40, 2))
    assert refuse_other_units([real], [made], SCHEMA, joints, "real") is None


def test_one_joint_in_another_unit_is_refused():
    (made, joints), ((real,), _) = in_units("ticks", 0), in_units("ticks", 1)
    real.state[:, 1] *= 360 / 4096
    with pytest.raises(BadInput, match=f"column '{JOINTS[1]}'"):
        refuse_other_units([real], made, SCHEMA, joints, "real")


def test_appended_episodes_join_the_mix_unless_their_units_differ(released):
    recorded = open_dataset(released / "recordings")

    def mix_with(factor):
        first = recorded.episodes[0]
        more = replace(first, group=None, state=factor * first.state, action=factor * first.action)
        write_lerobot(released / "more", recorded.schema, [*recorded.episodes, more])
        return export(released / "run", released / "out", real_share=0.5, reference=released / "more").record

    record = mix_with(1.01)
    assert (record.real.distinct, len(record.mix.validation), record.synthetic.distinct) == (12, 1, 7)
    with pytest.raises(BadInput, match="in episode 12"):
        mix_with(57.3)


def report_with(folder, last):
    """Of 60 synthetic episodes, against 12 real ones that lie to one side. The last of those is at `last`."""
    rng, columns = np.random.default_rng(0), tuple(Descriptor(name=name, family="motion") for name in "abc")
    values = rng.normal(size=(60, 3)), np.vstack([rng.normal(1, 0.5, (11, 3)), np.full(3, last)])
    names = [tuple(map(str, range(len(side)))) for side in values]
    sides = [
        Descriptors(episodes=n, groups=n, columns=columns, values=v)
        for n, v in zip(names, values, strict=True)
    ]
    write_report(assess(*sides), folder, weights=True)
    return folder


def test_validation_episodes_have_no_part_in_the_weights_and_a_users_own_are_kept(tmp_path):
    recipe, reports = Recipe(task="fold_towel"), [report_with(tmp_path / str(at), at) for at in (0.0, 2.0)]
    assert not np.allclose(*(read_weights(report, 60) for report in reports), atol=0.05)
    first, second = (mix_weights(report, 60, recipe, {"11"}) for report in reports)
    assert np.array_equal(first, second) and first.std() > 0.3

    edited, heaviest = read_weights(reports[0], 60).round(2), first.argmax()
    edited[heaviest] = 0
    write_csv(reports[0] / "weights.csv", ["episode", "weight"], enumerate(edited.tolist()))
    first[heaviest] = 0
    np.testing.assert_allclose(mix_weights(reports[0], 60, recipe, {"11"}), first / first.mean())
