"""Each page's `foldline` commands, run in order in a new folder, with flags added to make the work small."""

import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from foldline import api
from foldline.datasets import write_csv, write_lerobot
from foldline.jobs.recipes.reader import read_recipe
from foldline.real2sim.reference import Reference
from foldline.sim1.render import look_at
from foldline.sim1.rigs import Rig
from tests.docs.manual import PAGES, ROOT, commands, run_python
from tests.factories import swing_arrays
from tests.jobs.restyling_doubles import work_inline

pytestmark = [pytest.mark.xdist_group("solver"), pytest.mark.slow]

RECIPE = """
task = "fold_towel"
episodes = 12
fps = 10
reference.stand_in.episodes = 0
cameras.cam_high = { height = 48, width = 64 }
cameras.cam_left_wrist = { height = 32, width = 48 }
cameras.cam_right_wrist = { height = 32, width = 48 }
cloth.vertices = 13
motion.duration = 5
craft.backend = "none"
export.keypoints = true
"""

_COARSE = "--set cloth.vertices=13 --set fps=10"
_PLAIN = f"{_COARSE} --set craft.backend=none --set reference.stand_in.episodes=0"
SMALLER = {
    "preview": f"{_COARSE} --attempts 0",
    "steer": f"{_COARSE} --rounds 1 --rollouts 20",
    "generate": f"{_PLAIN} --episodes 1",
    "generate steered": f"{_PLAIN} --episodes 19",  # The fewest that give `check` an envelope.
    "generate examples/small_folds.toml": f"{_PLAIN} --episodes 6",
    "generate examples/rough_folds.toml": f"{_PLAIN} --episodes 8",
    "replay": "--episode 0",
    "stress": "--dry-run",
    "calibrate": "--effort 0.01",
    "craft train": "--backend small --steps 2 --set craft.resolution=32",
    "craft apply": "--episodes 1",
    "actions train": "--steps 2",
    "discriminator train": "--steps 2",
    "policy train": "--steps 2",
    "state train": "--steps 2",
    "policy play": "--episodes 1 --seconds 0.5",
}
"""By how a command begins. The last that matches is used."""

ELSEWHERE = {
    "--ray": "tests/storage/test_stored_runs.py",
    "--embeddings": "tests/alignment/test_embeddings.py",
    "craft.backend=vace": "tests/cli/test_craft.py",
    "outputs/act": "tests/evaluation/test_lerobot_policy.py",
    "evaluate": "tests/evaluation/test_evaluate.py",
    "demo": "tests/cli/test_demo.py",
    "view": "tests/viewer/test_pages.py",
}
"""A command with one of these words needs more than this test has, such as LeRobot. That file tries it."""


def _runnable(page):
    """What the README repeats from the page that it shortens is run there, once."""
    repeated = commands("docs/tutorial.md") if page == "README.md" else []
    return [words for words in commands(page) if not ELSEWHERE.keys() & words and words not in repeated]


@pytest.fixture(scope="module")
def belongings(tmp_path_factory):
    """What pages take it that their reader already has. A simulated run stands in for the recordings."""
    folder = tmp_path_factory.mktemp("belongings")
    (folder / "tiny.toml").write_text(RECIPE)
    with pytest.MonkeyPatch.context() as patch:
        work_inline(patch)
        recorded = api.generate(folder / "tiny.toml", folder / "runs/fold").run.dataset
    for name in ("path/to/dataset", "path/to/real", "path/to/videos", "path/to/new"):
        shutil.copytree(recorded, folder / name)
    _with_two_cameras(api.open_dataset(recorded), folder / "so101_cloth_fold")
    (folder / "path/to/tracks").mkdir()
    for clip in range(2):
        np.savez(folder / f"path/to/tracks/{clip}.npz", **swing_arrays())
    (folder / "fold.toml").write_text(f"{RECIPE}reference.path = '{folder / 'path/to/dataset'}'")
    _mark_the_table(read_recipe(folder / "fold.toml"), folder / "marks.csv")
    shutil.copytree(ROOT / "examples", folder / "examples")
    return folder


def _with_two_cameras(dataset, out):
    new = {key: f"observation.images.cam{n}" for n, key in enumerate(list(dataset.schema.cameras)[:2])}
    schema = replace(dataset.schema, cameras={new[key]: dataset.schema.cameras[key] for key in new})
    first = dataset.episodes[0]
    write_lerobot(out, schema, [replace(first, videos={new[key]: first.videos[key] for key in new})])


def _mark_the_table(recipe, out):
    rig, episode = Rig("aloha"), Reference.open(recipe.reference.path, recipe.reference).split.fitting[0]
    view, focal = rig.description.views["overhead"], 24 / np.tan(np.radians(rig.fovy_deg("overhead")) / 2)
    table_in_camera, rows = np.linalg.inv(look_at(view.eye, view.target)), []
    for x, y in np.random.default_rng(0).uniform(-0.2, 0.2, (10, 2)):
        right, up, behind, _ = table_in_camera @ [x, y, 0, 1]
        rows.append(["cam_high", episode, 0, 32 - focal * right / behind, 24 + focal * up / behind, "", x, y])
    write_csv(out, ["camera", "episode", "frame", "u", "v", "point", "x", "y"], rows)


def _written_by(words):
    return words[words.index("--out") + 1] if "--out" in words else words[1] if words[0] == "init" else None


@pytest.mark.parametrize("page", [page for page in PAGES if _runnable(page)])
def test_a_pages_commands_work(page, belongings, command, tmp_path, monkeypatch, request):
    shutil.copytree(belongings, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    work_inline(monkeypatch)
    monkeypatch.setattr("foldline.jobs.networks.discriminator.FEWEST", 3)
    for out in filter(None, map(_written_by, _runnable(page))):
        shutil.rmtree(out) if Path(out).is_dir() else Path(out).unlink(missing_ok=True)

    # A twin takes half a minute, so only the tutorial and a page that replays fit one, and only once.
    wants_twin = page == "docs/tutorial.md" or any(words[0] == "replay" for words in _runnable(page))
    for words in _runnable(page):
        if words[0] == "init" and (not wants_twin or any(Path().glob("*.twin"))):
            request.getfixturevalue("no_camera_fitted")
        line = shlex.join(words)
        flags = ["", *(flags for start, flags in SMALLER.items() if line.startswith(start))][-1]
        result = command(*words, *flags.split())
        assert result.status == 0, f"foldline {line}\n{result.err}"
        out = _written_by(words)
        assert Path(out).exists() if out else result.out

    if page == "docs/video-models.md":  # Its Python reads the models that its commands have trained.
        names = run_python(page)
        assert names["inferred"].actions.shape == names["episode"].action.shape
        assert not names["drop"]
