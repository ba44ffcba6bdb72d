"""Users' photos as surfaces."""

import pickle

import numpy as np
import pytest
from PIL import Image

from foldline.errors import BadInput
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.recipes.writer import recipe_text
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.plan import Plan, plan_attempt
from foldline.jobs.runs.run import Run
from foldline.sim1.render import Label, photos
from tests.jobs.variations.sweeps import filmed, frames, job_with, recoloured


@pytest.fixture
def recipe_with_photos(tmp_path):
    (tmp_path / "my photos").mkdir()
    for number in range(3):
        grain = np.random.default_rng(number).integers(256, size=(200, 200, 3), dtype=np.uint8)
        Image.fromarray(grain).save(tmp_path / "my photos" / f"{number}.png")
    (tmp_path / "mine.toml").write_text(
        recipe_text(job_with("look.table_photos=[]").recipe).replace(
            "table_photos = []", "table_photos = 'my photos'"
        )
    )
    return tmp_path / "mine.toml"


@pytest.mark.parametrize(
    ("key", "label"), [("fabric", Label.OBJECT), ("table", Label.TABLE), ("background", Label.BACKGROUND)]
)
def test_photos_reach_a_worker_with_the_job_and_change_one_surface(
    recipe_with_photos, monkeypatch, key, label
):
    folder = recipe_with_photos.with_name("my photos")
    job = job_with(f"look.{key}_photos={folder}")
    sent, stored = pickle.dumps(job), plan_attempt(job, 0).model_dump_json()
    assert len(stored) < len(plan_attempt(job_with(), 0).model_dump_json()) + 100

    # Another machine has neither the files nor this process's memory. Ray sends a job by pickling it.
    folder.rename(folder.with_name("gone")), monkeypatch.setattr(photos, "_by_digest", {})
    with pytest.raises(BadInput, match=r"\.png: this attempt was drawn with a photo"):
        filmed(job, Plan.model_validate_json(stored))
    shown = filmed(pickle.loads(sent), Plan.model_validate_json(stored))[0]
    assert recoloured(frames(), shown, beyond=25) == {label}


def test_attempts_share_out_the_photos(recipe_with_photos):
    job = resolve(read_recipe(recipe_with_photos, ["look.photo_share=0.75"]), None)[0]
    shown = [plan_attempt(job, index).look.table_photo for index in range(200)]
    names = [photo.name if photo else "" for photo in shown]
    assert [names.count(name) for name in ("", "0.png", "1.png", "2.png")] == pytest.approx([50] * 4, abs=20)


def test_a_run_resumes_with_moved_photos_but_not_with_changed_ones(recipe_with_photos, tmp_path):
    run, folder = Run(tmp_path / "run"), tmp_path / "my photos"

    def start(*changes):
        job = resolve(read_recipe(recipe_with_photos, changes), None)[0]
        with run.held_for(job.recipe, None, job.inputs):
            run.attempts.mkdir(exist_ok=True)
        return [plan_attempt(job, index).look.table_photo.digest for index in range(6)]

    first, folder = start(), folder.rename(tmp_path / "moved")
    (folder / "0.png").rename(folder / "z.png")
    assert start(f"look.table_photos=['{folder}']") == first
    assert read_recipe(run.recipe_file).look.table_photos == (str(folder),)
    Image.new("RGB", (8, 8)).save(folder / "1.png")
    with pytest.raises(BadInput, match=r"what look\.table_photos names has changed"):
        start(f"look.table_photos={folder}")


def test_a_stand_in_can_have_photos_of_its_own(recipe_with_photos):
    job = job_with(
        f"reference.stand_in.set=['look.fabric_photos={recipe_with_photos.with_name('my photos')}']"
    )
    assert plan_attempt(job, 0).look.fabric_photo is None
    assert plan_attempt(job.stand_in(), 0).look.fabric_photo.name.endswith(".png")
