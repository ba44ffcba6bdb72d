import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from foldline.datasets import VideoArray, write_lerobot
from foldline.jobs.preview.sheets import LEFT, OUTLINES, TOP, Row, contact_sheet
from foldline.real2sim.reference import Reference, ReferenceSettings
from foldline.sim1.render import Frame, Label
from tests.factories import CAMERA, barcodes, make_episode, make_schema, read_barcode

HEAD, ZOOM = 56, 7  # Of a sheet of 64x32 pictures


def read_png(path):
    return cv2.imread(str(path))[..., ::-1]


def recipe_for(folder, *, video=True, black=()):
    """Six episodes whose pictures say which they are, and a recipe that refers to them."""
    schema = make_schema(joints=[f"j{n}" for n in range(12)], cameras=None if video else {})
    episodes = [make_episode(n, length=20, schema=schema) for n in range(6)]
    for n in black:
        episodes[n] = replace(episodes[n], videos={CAMERA: VideoArray(0 * barcodes(range(20)))})
    write_lerobot(folder / "real", schema, episodes)
    (folder / "r.toml").write_text('task = "fold_towel"\nrig = "so101"\nreference.path = "real"\n')
    return folder / "r.toml"


def shown(path, rows):
    """The episode and frame of each real picture on a sheet."""
    tiles = np.split(read_png(path)[HEAD:], rows)
    pictures = [tile[TOP:, LEFT:][: 32 * ZOOM : ZOOM, : 64 * ZOOM : ZOOM] for tile in tiles]
    return [divmod(read_barcode(picture), 1000) for picture in pictures]


def test_the_sheet_shows_lit_fitting_episodes_or_the_frames_asked_for(command, tmp_path):
    recipe_for(tmp_path)
    split = Reference.open(str(tmp_path / "real"), ReferenceSettings()).split
    first, *others = map(int, split.fitting)
    preview = ["preview", recipe_for(tmp_path, black=[first]), "--out", tmp_path / "out", "--attempts", 0]
    result = command(*preview)

    assert (result.status, "real, simulated and overlaid" in result.out) == (0, True)
    assert shown(tmp_path / "out/sheet-top.png", 6) == [(n, frame) for n in others for frame in (4, 9, 14)]

    (tmp_path / "out/marks.csv").write_text("mine")
    assert command(*preview, "--frame", f"{others[1]}:17").status == 0
    assert shown(tmp_path / "out/sheet-top.png", 1) == [(others[1], 17)]
    assert (tmp_path / "out/marks.csv").read_text() == "mine"

    refused = command(*preview, "--frame", f"{split.scoring[0]}:0")
    assert refused.status == 2 and ", ".join(split.fitting) in refused.err


@pytest.mark.parametrize("name", ["sheet-top.png", "preview.json"])
def test_a_file_that_the_user_has_edited_is_not_replaced(command, tmp_path, name):
    preview = ["preview", recipe_for(tmp_path), "--out", tmp_path / "out", "--attempts", 0]
    assert command(*preview).status == 0
    (path := tmp_path / "out" / name).write_bytes(edited := path.read_bytes() + b" ")
    refused = command(*preview)

    assert (refused.status, name in refused.err, path.read_bytes()) == (2, True, edited)


def test_a_pixel_lies_under_its_rulers_ticks_and_outlines_follow_the_mask():
    real, nearest = np.zeros((32, 64, 3), np.uint8), np.zeros((32, 64), np.int32)
    real[12, 22], nearest[5:25, 30:50] = (255, 0, 0), 1
    labels = np.uint8([Label.BACKGROUND, Label.OBJECT])
    frame = Frame(rgb=0 * real, nearness=np.ones((32, 64), np.float32), nearest=nearest, labels=labels)
    sheet = contact_sheet("", [Row(caption="", simulated=frame, real=real, landmarks={})])
    left, _, right = np.split(sheet[HEAD:], 3, axis=1)

    across, down = (
        np.flatnonzero(left[TOP - 1, LEFT:, 0] > 200),
        np.flatnonzero(left[TOP:, LEFT - 1, 0] > 200),
    )
    red = np.argwhere((left == (255, 0, 0)).all(axis=2)).mean(axis=0)
    assert red.tolist() == [TOP + down[12 // 2], LEFT + across[22 // 2]], "there is a tick every 2 pixels"
    outline = (np.argwhere((right == OUTLINES[Label.OBJECT]).all(axis=2)) - (TOP, LEFT)) // ZOOM
    assert (outline.min(axis=0).tolist(), outline.max(axis=0).tolist()) == ([5, 30], [24, 49])


def test_with_no_video_the_scene_is_drawn_alone_and_that_is_said(command, tmp_path):
    result = command("preview", recipe_for(tmp_path, video=False), "--out", tmp_path / "out", "--attempts", 0)

    assert (result.status, "the simulated scene alone" in result.out) == (0, True)
    assert "no video" in result.err
    assert read_png(tmp_path / "out/sheet-overhead.png")[HEAD + TOP :][:480, LEFT:][:, :640].std() > 20


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--out", "."], "holds something other than a preview"),
        (["--out", "r.toml"], "holds something other than a preview"),
        (["--out", "real/look"], "lies in the reference"),
        (["--out", "new", "--frame", "12"], "EPISODE:FRAME"),
        (["--out", "new", "--attempts", "1"], "2 or more"),
        (["--out", "new", "--frame", "0:1", "--set", "reference.path="], "no reference.path"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(command, tmp_path, monkeypatch, arguments, said):
    monkeypatch.chdir(tmp_path)
    recipe, before = recipe_for(tmp_path), sorted(tmp_path.rglob("*"))
    result = command("preview", recipe, *arguments)

    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert said in result.err and sorted(tmp_path.rglob("*")) == before


def test_the_disk_estimate_comes_near_what_the_same_job_wrote(command, finished_run, tmp_path):
    result = command("preview", finished_run.recipe, "--out", tmp_path, "--attempts", 2, "--workers", 2)
    found = json.loads((tmp_path / "preview.json").read_text())["estimate"]

    assert (result.status, "drawn alone" in result.err, "This is rough" in result.out) == (0, True, True)
    for part in ("episodes", "dataset", "model"):
        size = sum(path.stat().st_size for path in (finished_run.folder / part).rglob("*") if path.is_file())
        assert 0.5 < found["disk"][part] / size < 2, part
    assert {"stand_in", "train", "simulate", "render", "restyle"} <= found["seconds"].keys()
