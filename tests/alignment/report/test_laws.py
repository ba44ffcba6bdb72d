"""Advice on a camera's faults, put to the test with the simulator's own camera."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from foldline.alignment import assess
from foldline.alignment.descriptors.trace import Layout
from foldline.alignment.evidence import Evidence
from foldline.datasets import VideoArray
from foldline.jobs.describing.sources import Describer
from foldline.jobs.recipes.reader import changed
from foldline.jobs.reporting.attempts import generator_of
from foldline.settings import draw
from foldline.sim1.sensors.camera import defocused, gain_table, noisy
from scripts.check_tasks import job_for
from tests.alignment.report.world import QUICK
from tests.factories import make_episode, make_schema

SIDE = 192


@pytest.fixture(scope="module")
def plain():
    camera = f"cameras.top={{mount = 'overhead', height = {SIDE}, width = {SIDE}}}"
    return job_for("fold_towel", camera, "sensors.camera.noise=1", "sensors.vary_colour=false").recipe


def filmed(recipe, seed, count):
    """Blocks of muted colours, through that recipe's camera."""
    rng, faults, episodes = np.random.default_rng(seed), recipe.sensors.of_camera("top"), []
    for number in range(count):
        blocks = rng.uniform(70, 170, (4, 4, 1)) + rng.uniform(-10, 10, (4, 4, 3))
        picture = cv2.resize(blocks.astype(np.uint8), (SIDE, SIDE), interpolation=cv2.INTER_NEAREST)
        gains = [draw(rng, span or (0, 0)) for span in (faults.exposure, faults.white_balance, faults.tint)]
        picture = cv2.LUT(defocused(picture, 0.5 + draw(rng, faults.defocus or (0, 0))), gain_table(*gains))
        video = VideoArray(np.array([noisy(picture, draw(rng, faults.noise), rng)] * 3))
        episodes.append(make_episode(number, length=3, videos={"observation.images.top": video}))
    table = Describer(layout=Layout.from_schema(make_schema())).table(episodes)
    seen = [n for n, name in enumerate(table.names) if name.startswith("top_")]
    return replace(table, columns=tuple(table.columns[n] for n in seen), values=table.values[:, seen])


@pytest.mark.parametrize(
    ("hidden", "descriptor"),
    [
        ("exposure=[-1.1,-0.9]", "top_brightness"),
        ("white_balance=[0.5,0.7]", "top_warmth"),
        ("tint=[-0.5,-0.3]", "top_greenness"),
        ("defocus=[2.5,3]", "top_sharpness"),
        ("noise=[6,7]", "top_noise"),
    ],
)
def test_the_advised_fault_removes_most_of_its_gap(plain, hidden, descriptor):
    true = changed(plain, [f"sensors.camera.{hidden}"], "test")
    before, real, fitting = filmed(plain, 0, 20), filmed(true, 1, 10), filmed(true, 2, 10)
    evidence = Evidence(generator=generator_of(plain, "towel"), fitting=fitting)
    steps = replace(assess(before, real, QUICK), evidence=evidence).explanation.advice.steps
    (step,) = (step for step in steps if descriptor in step.gaps)

    after = filmed(changed(plain, step.settings, "test"), 3, 20)
    apart = [abs(side.column(descriptor).mean() - real.column(descriptor).mean()) for side in (before, after)]
    assert step.settings[0].startswith(f"sensors.cameras.top.{hidden.partition('=')[0]}=")
    assert apart[1] < 0.25 * apart[0]
