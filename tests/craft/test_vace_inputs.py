"""What the pipeline is given: chunks, tiles, edges, prompts and reference frames."""

import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydantic import ValidationError

from foldline.craft.backend import TrainingSet
from foldline.craft.cameras import match_cameras
from foldline.craft.clip import Clip
from foldline.craft.vace.canvas import Canvas
from foldline.craft.vace.painter import control_edges, draw_prompt, plan_chunks
from foldline.craft.vace.references import References, choose_references
from foldline.craft.vace_settings import VaceSettings
from foldline.datasets import VideoArray
from foldline.errors import BadInput
from tests.factories import make_episode

USUAL = VaceSettings()


@given(length=st.integers(1, 3000), fours=st.integers(1, 20), data=st.data())
def test_chunks_are_of_a_length_that_the_model_takes_and_make_each_frame_once(length, fours, data):
    most, overlap = 4 * fours + 1, 4 * data.draw(st.integers(0, fours - 1)) + 1
    chunks = plan_chunks(length, most, overlap)

    assert [n for c in chunks for n in range(c.start + c.kept, c.stop)] == list(range(length))
    assert all(c.padded % 4 == 1 and c.kept < c.stop - c.start <= c.padded <= most for c in chunks)
    assert [c.kept for c in chunks] == [0] + [overlap] * (len(chunks) - 1)
    assert len(chunks) == 1 or most + (len(chunks) - 2) * (most - overlap) < length


@given(st.lists(st.tuples(st.integers(120, 1080), st.integers(120, 1080)), min_size=1, max_size=5))
def test_tiles_keep_their_shapes_never_overlap_and_fit_the_models_size(sizes):
    canvas = Canvas.fit({str(n): size for n, size in enumerate(sizes)}, 480)

    assert canvas.height % 16 == canvas.width % 16 == 0 and canvas.height * canvas.width <= 832 * 480
    assert (canvas.covered()[..., 0] > 0).sum() == sum(t.height * t.width for t in canvas.tiles.values())
    for tile, (height, width) in zip(canvas.tiles.values(), sizes, strict=True):
        assert abs(tile.width - tile.height * width / height) <= 8 or tile.width == 16


def test_a_wide_view_is_generated_at_the_size_that_wan_was_trained_at():
    canvas = Canvas.fit({"top": (240, 416)}, 480)
    assert (canvas.height, canvas.width) == (480, 832)


@pytest.mark.parametrize("scale", [0.5, 1, 3])
@pytest.mark.parametrize("known", ["mask", "depth", "colour"])
def test_a_cloth_keeps_its_outline_whichever_way_it_shows_and_a_slanting_table_has_none(known, scale):
    cloth = np.zeros((1, 60, 80), bool)
    cloth[:, 20:40, 20:60] = True
    table = 1 / np.linspace(0.6, 1.6, 60, dtype=np.float32)[:, None]  # Up to 47 mm from one row to the next
    rgb = np.full((1, 60, 80, 3), 240, np.uint8)
    rgb[cloth] = 60 if known == "colour" else 240
    depth = np.round(table - 0.005 * cloth, 3).astype(np.float32)
    clip = Clip(
        rgb=rgb, **{"mask": {"mask": 1 + cloth.view(np.uint8)}, "depth": {"depth": depth}}.get(known, {})
    )
    size = round(60 * scale), round(80 * scale)
    edges = control_edges(clip, 0, *size, USUAL) == 0

    outline = np.zeros(size, np.uint8)
    cv2.rectangle(outline, *(np.round(np.multiply(c, scale)).astype(int) for c in ((20, 20), (60, 40))), 1)
    from_outline, from_edges = (
        cv2.distanceTransform((~lines).view(np.uint8), cv2.DIST_C, 3) for lines in (outline > 0, edges)
    )
    assert max(from_outline[edges].max(), from_edges[outline > 0].max()) <= max(scale, 1) + 1
    assert control_edges(clip, 0, *size, VaceSettings(geometry_edges=False)).all() == (known != "colour")


def prompt(seed=0, task="Fold the towel.", thing="", views=1, **settings):
    return draw_prompt(VaceSettings(**settings), np.random.default_rng(seed), task, thing, views)


def test_a_prompt_is_filled_from_the_task_and_leaves_out_what_is_not_varied():
    assert (
        prompt() == "A real video of two robot arms handling the towel on a table. The task: Fold the towel."
    )
    assert (
        prompt(prompts="A {colour} {object}. Lit by {lighting}.", colours="red", thing="rope")
        == "A red rope."
    )
    assert prompt(prompts="A {colour} {object}", task="") == "A object"
    assert prompt(prompts="{task}", task="Fold {colour}. Then stop.") == "Fold {colour}. Then stop"


def test_lists_are_drawn_from_by_seed_and_independently():
    lists = {"colours": ["red", "blue"], "lighting": ["sun", "neon"], "backgrounds": ["lab", "shed"]}
    drawn = [prompt(seed, prompts="{colour} {lighting} {background}", **lists) for seed in range(60)]

    assert len(set(drawn)) == 8
    alone = [prompt(seed, prompts="{lighting}", lighting=lists["lighting"]) for seed in range(60)]
    assert alone == [text.split()[1] for text in drawn]


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"prompts": "A {color} towel"}, "Did you mean 'colour'"),
        ({"prompts": "A towel", "colours": ["red"]}, "colours would do nothing"),
        ({"chunk_frames": 80}, "such as 77 or 81"),
        ({"chunk_frames": 5}, "overlap must be less"),
        ({"canny": [200, 80]}, "low threshold first"),
    ],
)
def test_settings_that_cannot_work_say_what_would(fields, said):
    with pytest.raises(ValidationError, match=said):
        VaceSettings(**fields)


def test_chosen_frames_are_sharp_ordinary_and_from_while_a_hand_holds():
    scene = cv2.resize(
        np.random.default_rng(0).integers(60, 200, (8, 8, 3), np.uint8), (64, 32), interpolation=0
    )
    frames = np.stack([cv2.blur(scene, (3, 3))] * 20)
    frames[[2, 13]] = scene  # Both are sharp, but nothing is held in the first.
    frames[11] = (
        np.random.default_rng(1).integers(2, size=scene.shape) * 120 + 20
    )  # Sharper, and something else
    frames[12] = 0
    videos = {"top": VideoArray(frames), "capped": VideoArray(np.zeros_like(frames))}
    episodes = [make_episode(7, length=20, videos=videos), make_episode(8, length=20, videos={})]
    held = [(np.arange(20) >= 10) & (np.arange(20) < 16)] * 2

    chosen = choose_references(
        TrainingSet(episodes=episodes, cameras=["top", "capped"], holding=held)
    ).moments
    assert {source: list(pictures) for source, pictures in chosen.items()} == {"episode 7, frame 13": ["top"]}
    with pytest.raises(BadInput, match="no frame that is lit"):
        choose_references(TrainingSet(episodes=episodes, cameras=["capped"]))


def test_reference_frames_saved_through_a_link_land_where_the_link_points(tmp_path):
    (tmp_path / "disk").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "disk")
    References({"a moment": {"top": np.zeros((8, 8, 3), np.uint8)}}).save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert list(References.load(tmp_path / "disk").moments) == ["a moment"]


def test_given_pictures_are_read_as_people_save_them(tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.new("CMYK", (40, 20), (0, 255, 255, 0)).save(tmp_path / "Top.JPG", exif=turned)
    Image.new("RGBA", (8, 8), (0, 0, 0, 0)).save(tmp_path / "observation.images.left.png")
    Image.fromarray(np.full((8, 8), 100 * 256, np.uint16)).save(tmp_path / "right.png")
    (tmp_path / "._right.png").write_bytes(b"what macOS leaves")
    cameras = [f"observation.images.{name}" for name in ("top", "left", "right")]
    References.given(tmp_path, cameras).save(tmp_path / "model")

    top, left, right = References.load(tmp_path / "model").draw(cameras, np.random.default_rng(0))[1].values()
    assert top.shape == (40, 20, 3) and np.allclose(top, (255, 0, 0), atol=3)
    assert (left == 255).all() and (right == 100).all()
    with pytest.raises(BadInput, match=r"Add front\.png"):
        References.given(tmp_path, ["observation.images.front"])
    with pytest.raises(BadInput, match="not a picture of a kind that is read"):
        References.given(tmp_path / "._right.png", cameras)


def test_reference_frames_of_a_newer_format_are_refused(tmp_path):
    (tmp_path / "references.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(BadInput, match="format 2"):
        References.load(tmp_path)


def test_a_camera_takes_after_the_one_in_the_same_place():
    found = match_cameras(["cam_high", "cam_right_wrist", "front", "left"], ["left", "right", "top"])
    assert found == {"cam_high": "top", "cam_right_wrist": "right", "front": "top", "left": "left"}
