"""Joints and cameras under other keys than LeRobot's and ALOHA's."""

import json

import cv2
import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.datasets import form_of, open_dataset
from foldline.errors import BadInput
from tests.datasets.edits import codes, edit_info, edit_table, make_v3_rows
from tests.factories import CAMERA, barcodes

JOINTS = np.arange(56, dtype=np.float32).reshape(4, 14)
PARTS = {
    "left_arm": np.s_[:6],
    "left_gripper": np.s_[6:7],
    "right_arm": np.s_[7:13],
    "right_gripper": np.s_[13:],
}


def with_features(root, arrays):
    make_v3_rows(root, (4,), None)
    columns = {key: values.squeeze().tolist() for key, values in arrays.items()}
    edit_table(
        root / "data/chunk-000/file-000.parquet", **{"observation.state": None, "action": None} | columns
    )
    features = {key: {"dtype": "float32", "shape": [values.shape[1]]} for key, values in arrays.items()}
    edit_info(root, lambda info: info.update(features=features))
    return root


@pytest.mark.parametrize("state", ["state", "observation.qpos", "observation.state.joint_position", "qpos"])
@pytest.mark.parametrize("action", ["actions", "action.joint_position"])
@pytest.mark.parametrize("survey", [True, False])
def test_vectors_are_found_under_their_other_names(tmp_path, state, action, survey):
    arrays = {"observation.state.ee_pose": -JOINTS, state: JOINTS, action: JOINTS + 1}
    dataset = open_dataset(with_features(tmp_path, arrays), survey=survey)
    np.testing.assert_array_equal(dataset.episodes[0].state, JOINTS)
    np.testing.assert_array_equal(dataset.episodes[0].action, JOINTS + 1)
    assert dataset.extras == ("observation.state.ee_pose",)


@settings(max_examples=15)
@given(states=st.permutations(list(PARTS)), actions=st.permutations(list(PARTS)))
def test_parts_in_any_order_keep_their_names_and_pair_up(tmp_path_factory, states, actions):
    arrays = {f"observation.state.{part}": JOINTS[:, PARTS[part]] for part in states}
    arrays |= {f"action.{part}": JOINTS[:, PARTS[part]] + 1 for part in actions}
    arrays["observation.state.left_arm_velocity"] = JOINTS[:, :6]
    dataset = open_dataset(with_features(tmp_path_factory.mktemp("parts"), arrays))
    episode, names = dataset.episodes[0], dataset.schema.state_names
    first = dict(zip(names, episode.state[0], strict=True))
    assert (len(first), first["left_arm_2"], first["right_arm_0"], first["right_gripper"]) == (14, 2, 7, 13)
    assert dataset.schema.action_names == names
    np.testing.assert_array_equal(episode.action, episode.state + 1)


def test_a_dataset_with_only_poses_is_refused_with_what_it_holds(tmp_path):
    with_features(tmp_path, {"observation.state.ee_pose": JOINTS, "actions": JOINTS})
    with pytest.raises(BadInput, match=r"no 'observation.state' feature.*ee_pose \(14 values\), actions"):
        open_dataset(tmp_path)


def test_a_camera_with_a_bare_key_may_be_on_another_disk_and_gets_the_usual_key(root, tmp_path):
    edit_info(root, lambda info: info["features"].update(wrist_image=info["features"].pop(CAMERA)))
    (root / "videos/chunk-000/wrist_image").symlink_to(
        (root / "videos/chunk-000" / CAMERA).rename(tmp_path / "disk")
    )
    dataset, key = open_dataset(root), "observation.images.wrist_image"
    assert list(dataset.schema.cameras) == [key] and not form_of(dataset.schema, dataset).exact
    assert codes(dataset.episodes[1].videos[key].read([2])) == [1002]


@pytest.mark.parametrize("arrays", [{"vector": np.s_[:]}, PARTS], ids=["vector", "parts"])
def test_robotwins_files_open_from_another_disk(tmp_path, arrays):
    with h5py.File(tmp_path / "moved", "w") as file:
        file.update({f"joint_action/{name}": JOINTS[:, at].squeeze() for name, at in arrays.items()})
        jpegs = [cv2.imencode(".jpg", frame)[1].tobytes() for frame in barcodes(range(4))]
        file["observation/head_camera/rgb"] = np.array(jpegs)
        file["observation/head_camera/depth"] = np.zeros((4, 32, 64))
        file["observation/head_camera/intrinsic_cv"] = np.zeros((4, 3, 3))
    for name in ("data", "instructions"):
        (tmp_path / "task" / name).mkdir(parents=True)
    (tmp_path / "task/data/episode3.hdf5").symlink_to(tmp_path / "moved")
    (tmp_path / "task/instructions/episode3.json").write_text(json.dumps({"seen": ["fold it"]}))
    for folder in ("task", "task/data"):
        (episode,) = open_dataset(tmp_path / folder).episodes
        assert (episode.name, episode.task) == ("3", "fold it")
        np.testing.assert_array_equal(episode.state, JOINTS)
        np.testing.assert_array_equal(episode.action, JOINTS[[1, 2, 3, 3]])
        assert {key: codes(video.frames()) for key, video in episode.videos.items()} == {
            "observation.images.head_camera": [0, 1, 2, 3]
        }
