"""`init --from`, on made-up grasps whose joints are offset."""

import numpy as np
import pytest

from foldline.datasets import write_lerobot
from foldline.jobs.init import write_refitted, write_starter
from foldline.jobs.recipes.reader import read_recipe
from foldline.sim1.rigs import Rig
from tests.factories import make_episode, make_schema


def started(folder, task, lift):
    """Hands close with their shoulders at `lift` rad, then rise and reach out."""
    schema, time, episodes = make_schema(fps=15, joints=Rig("so101").joints, cameras={}), np.arange(60), []
    for number in range(4):
        rng, arms = np.random.default_rng(number), []
        for pan in (0.1, -0.1):
            grasp = np.array([pan, lift, 0.3, 0.9, -1.6]) + rng.normal(0, 0.03, 5)
            carry = np.outer(np.interp(time, [20, 32, 42], [0, 1, 0]), [0, -0.4, 0, 0, 0])
            carry += np.outer(np.interp(time, [20, 42], [0, 1]), [0, 0.4, -0.7, 0, 0])
            arms += [grasp + carry, np.interp(time, [12, 16, 45, 49], [0.4, 0, 0, 0.4])]
        values = np.float32(np.column_stack(arms))
        episodes.append(make_episode(number, length=60, schema=schema, state=values, action=values))
    write_lerobot(folder / "real", schema, episodes)
    return write_starter(folder / "first.toml", task, None, str(folder / "real")), read_recipe(
        folder / "first.toml"
    )


@pytest.mark.parametrize(("task", "lift"), [("fold_towel", -0.15), ("straighten_rope", 0.3)])
def test_fitting_an_unedited_recipe_again_changes_nothing(tmp_path, task, lift):
    _, first = started(tmp_path, task, lift)
    assert first.motion.source == "demos" and abs(first.reference.joints[1].offset) > 0.02

    write_refitted(tmp_path / "second.toml", tmp_path / "first.toml")
    assert read_recipe(tmp_path / "second.toml") == first


def test_a_spoiled_offset_is_fitted_again(tmp_path):
    _, first = started(tmp_path, "fold_towel", -0.15)
    text, offset = (tmp_path / "first.toml").read_text(), first.reference.joints[1].offset
    (tmp_path / "edited.toml").write_text(text.replace(f"offset = {offset}", f"offset = {offset + 0.2}", 1))
    assert read_recipe(tmp_path / "edited.toml").reference.joints[1].offset == offset + 0.2
    guesses = write_refitted(tmp_path / "second.toml", tmp_path / "edited.toml")

    assert abs(read_recipe(tmp_path / "second.toml").reference.joints[1].offset - offset) < 0.15
    assert any("and are now" in check for check in guesses.checks)


def test_an_instruction_chooses_among_a_references_tasks(command, tmp_path):
    schema, texts = make_schema(joints=Rig("so101").joints, cameras={}), ["fold it", "wipe the table"]
    episodes = [make_episode(n, length=20, schema=schema, task=texts[n % 2]) for n in range(8)]
    write_lerobot(tmp_path / "real", schema, episodes)
    init = ("init", tmp_path / "a.toml", "--task", "fold_towel", "--reference", tmp_path / "real")
    assert (command(*init).status, command(*init, "--instruction", "fold*").status) == (2, 0)
    first = read_recipe(tmp_path / "a.toml")
    assert (first.instructions, len(first.reference.fitted)) == (("fold it",), 2)

    assert (
        command("init", tmp_path / "b.toml", "--from", tmp_path / "a.toml", "--instruction", "wipe*").status
        == 0
    )
    assert read_recipe(tmp_path / "b.toml").instructions == ("wipe the table",)
