"""Both pages in headless Chromium."""

import json
import shutil
import time

import numpy as np
import pytest

from foldline.datasets import open_dataset
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.runs.plan import plan_attempt
from foldline.jobs.teleop.recordings import open_recordings
from foldline.reporter import Reporter
from scripts.browser import served
from scripts.check_teleop import fold_diagonally

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("chromium"), reason="needs `chromium`")]

MARKUP = '<img src="gone.png" class="planted">{document.title = "ran"}'
RECIPE = 'task = "fold_towel"\nfps = 10\ncameras.top = { height = 48, width = 64 }\n'
SMALL = (700, 900)  # The scene is drawn in software.


def loaded_nothing_else(page):
    return not page.errors and all(
        url.removeprefix("blob:").startswith((page.address, "data:")) for url in page.requests
    )


def test_a_run_is_scrubbed_and_its_rejected_attempt_is_found(finished_run, tmp_path):
    record = shutil.copytree(finished_run.folder, tmp_path / "run") / "attempts/000002/attempt.json"
    fields = json.loads(record.read_text()) | {"rejected": "misaligned"}
    fields["plan"]["instruction"] = MARKUP
    record.write_text(json.dumps(fields))
    with served("view", tmp_path / "run", size=SMALL) as page:
        page.choose("Verdict", "accepted")
        page.wait_for("Accepted.")
        first = (picture := page.page.locator("img[src^='blob:']").first).get_attribute("src")
        page.type("Frame", [25])
        page.page.locator(f"img[src='{first}']").wait_for(state="detached")
        assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") == 64
        page.choose("Verdict", "misaligned")
        assert "The corners do not meet" in page.wait_for("Rejected as misaligned")
        assert page.wait_for("planted").endswith(MARKUP) and not page.page.locator(".planted").count()
        assert loaded_nothing_else(page) and page.stop() == "" and page.process.returncode == 0


def test_a_camera_is_moved_and_saved(tmp_path):
    (recipe := tmp_path / "fold.toml").write_text(RECIPE)
    with served("view", recipe, size=SMALL) as page:
        page.choose("Move", "camera top")
        page.type("Camera (cm)", [12])
        page.wait_for("Not saved yet")
        page.press("Save")
        page.wait_for("holds what was moved")
        assert loaded_nothing_else(page)
    assert (
        read_recipe(tmp_path / "fold-moved.toml").cameras["top"].eye[0] == 0.12
        and recipe.read_text() == RECIPE
    )


def test_an_episode_that_is_kept_outlives_the_tab_and_the_process(tmp_path):
    (recipe := tmp_path / "fold.toml").write_text(RECIPE)
    towel = plan_attempt(
        open_recordings(read_recipe(recipe), str(tmp_path / "shown"), Reporter()).job, 0
    ).tabletop
    with served("teleop", recipe, "--out", tmp_path / "shown", size=SMALL) as page:
        for _ in range(3):  # A live fold depends on the browser's pace, and some are rightly refused.
            if (answer := fold_diagonally(page, towel, np.random.default_rng(0))).startswith("Kept"):
                break
            page.press("Discard")
        assert answer.startswith("Kept")
        page.page.reload()
        page.wait_for("1 episode kept")
        assert loaded_nothing_else(page)
    for _ in range(600):  # It was killed, and its writer goes on.
        if (tmp_path / "shown.teleop/recipe.toml").exists():
            break
        time.sleep(0.2)
    assert len(open_dataset(tmp_path / "shown").episodes) == 1
