"""A recorded camera's mount is what its video shows, whatever it is called."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from foldline.datasets import CameraFormat, Dataset, VideoArray
from foldline.jobs.recipes.reader import build_recipe
from foldline.jobs.resolve import resolve
from foldline.real2sim.joints.guess import own_columns
from foldline.real2sim.reference import Reference, Split
from foldline.sim1.rigs import Rig
from tests.factories import make_episode, make_schema

ROWS, LEFT, RIGHT = 60, 0, 7
ROOM = (127 + 700 * gaussian_filter(np.random.default_rng(0).normal(size=(64, 300)), 3)).clip(0, 255)


def film(kind, state):
    """On the arm whose first column is `kind`, or fixed with the left arm in view, or black."""
    if isinstance(kind, int):
        frames = np.array([ROOM[:, start : start + 64] for start in (100 * state[:, kind]).astype(int)])
    else:
        frames = np.array([ROOM[:, :64]] * ROWS)
        for frame, start in zip(frames, (25 * state[:, LEFT]).astype(int), strict=True):
            frame[20:, start : start + 16] = 10
    return VideoArray(np.repeat(frames[..., None] * (kind != "black"), 3, axis=3).astype(np.uint8))


def mounts(cameras, *changes, moving=(LEFT, RIGHT)):
    formats = {f"observation.images.{name}": CameraFormat(height=64, width=64) for name in cameras}
    schema, episodes = make_schema(joints=[e.column for e in own_columns(Rig("aloha"))], cameras=formats), []
    for number in range(3):
        state = np.zeros((ROWS, 14), np.float32)
        for column in moving:
            state[:, column] = np.cumsum(np.random.default_rng([number, column]).random(ROWS) ** 3) / 14
        videos = {key: film(kind, state) for key, kind in zip(formats, cameras.values(), strict=True)}
        episodes.append(
            make_episode(number, length=ROWS, schema=schema, state=state, action=state, videos=videos)
        )
    dataset = Dataset(version="v3.0", schema=schema, episodes=episodes, lengths=(ROWS,) * 3)
    reference = Reference(dataset=dataset, split=Split(fingerprint="", fitting=("0", "1", "2"), scoring=()))
    job, _ = resolve(build_recipe({"task": "fold_towel"}, changes, "test"), reference)
    return [camera.mount for camera in job.recipe.cameras.values()]


@pytest.mark.parametrize(
    ("cameras", "expected"),
    [
        (
            {"left_base": "fixed", "cam_right_wrist": "fixed", "left_front": "fixed"},
            ["overhead", "overhead", "front"],
        ),
        ({"cam_high": RIGHT, "front": LEFT}, ["right_wrist", "left_wrist"]),
        ({"cam_left_wrist": RIGHT, "right": LEFT}, ["right_wrist", "left_wrist"]),
        ({"left": "black", "right_wrist": "black"}, ["overhead", "right_wrist"]),
    ],
)
def test_the_video_overrules_a_cameras_name(cameras, expected):
    assert mounts(cameras) == expected


def test_a_camera_that_is_named_for_an_idle_arms_wrist_stays_there():
    cameras = {"left_wrist": LEFT, "right_wrist": RIGHT, "right": "fixed"}
    assert mounts(cameras, moving=[LEFT]) == ["left_wrist", "right_wrist", "overhead"]


def test_a_recipes_own_mount_is_kept():
    assert mounts({"top": LEFT}, "cameras.top.mount=front") == ["front"]


def test_a_recipe_may_still_name_a_depth_stream_that_is_left_out():
    named = ("cameras.top_depth.mount=overhead", "sensors.cameras.top_depth.noise=1")
    assert mounts({"top": "fixed"}, *named) == ["overhead"]


def test_real_side_views_called_left_and_right_are_fixed(shared):
    path = shared("data/so101_pair_fixed_cameras")
    recipe = build_recipe({"task": "fold_towel", "rig": "so101"}, [f"reference.path={path}"], "test")
    job, _ = resolve(recipe, Reference.named_by(recipe.reference))
    assert {camera.mount for camera in job.recipe.cameras.values()} == {"overhead"}
    eyes = {name: camera.eye for name, camera in job.recipe.cameras.items()}
    assert eyes["left"][0] < 0 < eyes["right"][0] and eyes["top"] is None
