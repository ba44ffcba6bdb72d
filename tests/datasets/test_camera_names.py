import pytest

from foldline.craft.cameras import match_cameras
from foldline.datasets.cameras import camera_name, feature_key, mount_by_name


@pytest.mark.parametrize(
    ("name", "mount"),
    [
        ("cam_high", "overhead"),
        ("Top-Left", "overhead"),
        ("cam_low", "front"),
        ("right", None),
        ("left_base", None),
        ("rightGripper", "right_wrist"),
        ("cam_left_wrist", "left_wrist"),
        ("laptop", None),
        ("wrist", None),
    ],
)
def test_a_name_tells_the_mount_by_whole_words(name, mount):
    assert camera_name(feature_key(name)) == name
    assert mount_by_name(name) == mount


def test_cameras_pair_with_those_in_the_same_kind_of_place():
    known = [feature_key(name) for name in ("cam_low", "cam_high", "cam_left_wrist", "cam_right_wrist")]
    found = match_cameras([feature_key(name) for name in ("front", "top", "left", "right_gripper")], known)
    assert list(found.values()) == known
