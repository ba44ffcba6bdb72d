"""What real recordings reveal."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from foldline.datasets import estimate_lag, open_dataset
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.scene_fit import find_sensors
from foldline.real2sim.reference import Reference
from foldline.real2sim.sensors.findings import Finding, drive_findings, encoder_findings
from foldline.sim1.rigs import Rig


def one_arm(folder: Path) -> tuple[str, list[Finding]]:
    """One SO-101's recording, given to both of the rig's arms. Its units are taken as degrees."""
    dataset, rig = open_dataset(str(folder), videos=False), Rig("so101")
    scale = np.array([*[np.radians(1)] * 5, 0.01], np.float32)
    episodes = [
        replace(episode, state=np.tile(episode.state * scale, 2), action=np.tile(episode.action * scale, 2))
        for episode in dataset.episodes
    ]
    lag, sentence = estimate_lag(dataset)
    return sentence, drive_findings(rig, episodes, lag) + encoder_findings(rig, episodes)


def cloth_fold(folder: Path) -> list[Finding]:
    """From its fitting part, with the joint map and the mounts of examples/real_fold.toml."""
    example = Path(__file__).parents[2] / "examples/real_fold.toml"
    recipe = read_recipe(example, [f"reference.path={folder}"])
    reference = Reference.open(recipe.reference.path, recipe.reference)
    return find_sensors(resolve(recipe, reference, learn=False)[0], reference.fitting)


def recordings(data: Path) -> None:
    sentence, findings = one_arm(data / "data/lerobot_samples/v30_so101_no_video")
    print(f"v30_so101_no_video: {sentence}")
    _show(findings)
    print("so101_cloth_fold:")
    _show(cloth_fold(data / "data/so101_cloth_fold"))


def _show(findings: list[Finding]) -> None:
    for each in findings:
        print(f"  {each.camera or 'arms'} {each.key}: {each.bounds or 'not revealed'}; {each.remark}")
