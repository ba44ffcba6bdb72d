"""Fold a towel along its diagonal in a headless browser, keep three episodes, and generate from them.

python -m scripts.check_teleop DIR [--recipe RECIPE] [--keep 3] [--episodes 20]

It uses only the page's controls. It reads the corners' places from the recipe, where a person would see them.
DIR gets the dataset, the run and screenshots.
"""

import argparse
import re
from pathlib import Path

import numpy as np

from foldline.jobs.flow import generate
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.runs.plan import plan_attempt
from foldline.jobs.runs.summary import SummaryWriter
from foldline.jobs.teleop.recordings import open_recordings
from foldline.reporter import Reporter
from foldline.sim1.tabletop import Tabletop
from scripts.browser import Served, served

HAND = "Left hand"
_INSET, _AIM = 0.015, 0.004  # m; m by which the hand's places vary


def go(page: Served, place: np.ndarray) -> None:
    """Send the left hand there, in m, and wait for it. It stops a few mm above the table."""
    x, y, z = typed = (100 * place).round(1).tolist()
    page.type(f"{HAND} (cm)", typed)
    page.wait_for(f"At rest at {x:z.1f}, {y:z.1f}, {f'{z:.1f}' if z else '0.'}")


def drag_up(page: Served, hand: np.ndarray) -> None:
    """By 4 cm, with the mouse on the gizmo's upright arrow."""
    page.drag(*(hand + np.array([0, 0, height]) for height in (0.1, 0.14)))
    for _ in range(100):
        if abs(page.values(f"{HAND} (cm)")[2] / 100 - hand[2] - 0.04) < 0.01:
            return
        page.page.wait_for_timeout(200)
    raise AssertionError("The hand did not follow its gizmo.")


def fold_diagonally(
    page: Served, towel: Tabletop, rng: np.random.Generator, shots: Path | None = None
) -> str:
    """Record the near left corner being laid on the far right one, and press Keep. It gives the answer."""
    across, along = towel.size / 2 - _INSET
    corner, other = (towel.point(side * across, side * along, 0) for side in (-1, 1))
    other, up = other + np.append(rng.normal(0, _AIM, 2), 0.02), np.array([0, 0, 1])
    page.press("Record")
    page.wait_for("Recording.")
    page.wait_for("At rest")
    hover = page.values(f"{HAND} (cm)") / 100
    if shots:
        drag_up(page, hover)
    go(page, corner + 0.06 * up)
    go(page, corner)
    page.inputs(f"{HAND} closed").click()
    page.wait_for("Holding: left")
    for share, height in ((0.1, 0.06), (0.3, 0.13), (0.5, 0.15), (0.7, 0.13), (0.9, 0.06), (1, 0)):
        go(page, corner + share * (other - corner) + height * rng.uniform(0.9, 1.1) * up)
        if shots and share == 0.7:
            page.page.screenshot(path=shots / "carrying.png")
    page.inputs(f"{HAND} closed").click()
    page.wait_for("Holding: nothing")
    page.press("Withdraw")
    page.wait_for(f"At rest at {100 * hover[0]:z.1f}, ")
    if shots:
        page.page.screenshot(path=shots / "folded.png")
    page.press("Keep")
    return page.wait_for(re.compile("Kept, as|Not kept"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--recipe", type=Path, default=Path("examples/fold_towel.toml"))
    parser.add_argument("--keep", type=int, default=3)
    parser.add_argument("--episodes", type=int, default=20)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    options.out.mkdir(parents=True, exist_ok=True)
    recordings = open_recordings(read_recipe(options.recipe), str(options.out / "diagonal"), Reporter())
    if len(recordings.kept()) < options.keep:
        with served("teleop", options.recipe, "--out", recordings.dataset) as page:
            page.type("Instruction", ["Fold the towel along its diagonal."])
            while len(kept := recordings.kept()) < options.keep:
                towel = plan_attempt(recordings.job, max(kept, default=-1) + 1).tabletop
                print(answer := fold_diagonally(page, towel, rng, options.out), flush=True)
                if answer.startswith("Not"):
                    page.press("Discard")
            print(page.stop(), end="")
    recipe = read_recipe(recordings.folder / "recipe.toml", [f"episodes={options.episodes}"])
    summary = SummaryWriter(generate(recipe, options.out / "run").run.summary_file).summary
    print(f"{summary.accepted} of {summary.attempted} attempts were accepted. Rejected: {summary.rejected}")


if __name__ == "__main__":
    main()
