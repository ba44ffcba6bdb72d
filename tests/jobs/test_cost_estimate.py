from dataclasses import replace

import pytest

from foldline.jobs.preview.cost import Cost, Pilot, estimate, estimate_text
from foldline.jobs.recipes.reader import build_recipe
from foldline.jobs.resolve import resolve

PILOT = Pilot(
    verdicts=(None, "misaligned", None, "misaligned"),
    attempts=(Cost(seconds=1, size=10), Cost(seconds=2, size=10), Cost(seconds=3, size=10)),
    start_up=7,
    render=Cost(seconds=5, size=1000),
    export=Cost(seconds=0.1, size=900),
    train=Cost(seconds=400, size=5),
    restyle=Cost(seconds=20, size=1000),
)


def job_with(*changes):
    fields = {"task": "fold_towel", "episodes": 100, "craft": {"episodes": 10}}
    return resolve(build_recipe(fields, changes, "test"), None)[0]


def test_the_estimate_counts_rejections_cores_the_stand_in_and_restyled_copies():
    found = estimate(job_with("reference.stand_in.episodes=20"), PILOT, workers=4)

    assert found.attempts == 200
    assert found.seconds == pytest.approx(
        {
            "start_up": 7,
            "stand_in": 40 * 2 / 4 + 20 * 5 / 4 + 20 * 0.1,
            "train": 400 / 4,
            "simulate": 200 * 2 / 4,
            "render": 100 * 5 / 4,
            "restyle": 3 * 20,  # Ten episodes take three turns of four cores.
            "export": 110 * 0.1,
        }
    )
    assert found.disk == pytest.approx(
        {"attempts": 2000, "episodes": 110_000, "dataset": 99_000, "model": 5, "stand_in": 400 + 20 * 1900}
    )
    assert found.seconds_range[0] < sum(found.seconds.values()) < found.seconds_range[1]


def test_plain_renders_that_are_not_kept_are_not_exported():
    assert estimate(job_with("craft.keep_plain=false"), PILOT, 1).disk["dataset"] == 100 * 900


def test_what_was_not_measured_is_said_and_not_estimated():
    job, untimed = job_with(), replace(PILOT, train=None, restyle=None)
    assert estimate_text(job, untimed, estimate(job, untimed, 2), 2).endswith("the report, restyling.")

    barren = replace(untimed, verdicts=("misaligned",) * 4, render=None, export=None)
    text = estimate_text(job, barren, estimate(job, barren, 2), 2)
    assert "4 misaligned" in text and "cannot be estimated" in text
