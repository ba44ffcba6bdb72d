import re
from dataclasses import replace

import pytest

from foldline.jobs.attempts.simulate import run_attempts
from foldline.jobs.generation.reach import reach_notes
from foldline.jobs.parameters import with_ranges
from foldline.jobs.recipes.reader import changed
from foldline.real2sim.twin.record import Contact, EpisodeFit, Twin
from foldline.sim1.tabletop import Tabletop
from scripts.check_tasks import job_for


@pytest.mark.parametrize("rig", ["piper", "yam", "arx_l5", "wxai"])
def test_a_pairs_usual_towels_are_in_reach(rig):
    assert reach_notes(job_for("fold_towel", f"rig={rig}")) == []


def test_a_far_towel_is_warned_of_and_the_place_that_is_advised_can_be_reached():
    far = ("rig=so101", "scene.y=[0.12,0.16]", "cloth.vertices=11")
    (note,) = reach_notes(job_for("fold_towel", *far))
    advised = [f"{key}={value}" for key, value in re.findall(r"--set (\S+)='(.+?)'", note)]

    before, after = (run_attempts(job_for("fold_towel", *far, *more), [0])[0][1] for more in ([], advised))
    assert note.startswith("12 of the first 12") and before == "out_of_reach"
    assert after not in ("out_of_reach", "joint_limit")


@pytest.mark.parametrize(("along", "warned"), [(0.01, False), (0.59, True)])
def test_demonstrations_are_in_reach_where_the_twin_saw_them_take_hold(along, warned, tmp_path):
    contact = Contact(arm=1, kind="grasp", first=1, last=2, place=(0.19, along))
    towel = Tabletop(width=0.2, length=0.6)
    Twin(episodes=[EpisodeFit(name="0", signature="0" * 64, tabletop=towel, contacts=[contact])]).save(
        tmp_path
    )
    job = with_ranges(
        job_for("fold_towel", "rig=so101", "setup.table=[-1,1,-1,1]"), {"scene.length": 0.6, "scene.y": 0.2}
    )
    recipe = changed(job.recipe, ["motion.source=demos", f"reference.twin={tmp_path}"], "test")

    notes = reach_notes(replace(job, recipe=recipe))
    assert ["The right hand" in note for note in notes] == [True] * warned


@pytest.mark.parametrize(
    ("change", "fault"),
    [("scene.y=[0.35,0.4]", "past the table's edge"), ("scene.x=0.4", "under an arm's base")],
)
def test_an_object_that_does_not_lie_clear_on_the_table_is_warned_of(change, fault):
    (note,) = reach_notes(job_for("fold_towel", change))
    assert note.startswith("In 12 of the first 12") and fault in note
