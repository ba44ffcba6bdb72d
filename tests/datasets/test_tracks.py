import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.datasets import read_track, write_track
from foldline.errors import BadInput
from tests.factories import swing_arrays

GOOD = swing_arrays()


def saved(folder, **changes):
    np.savez(folder / "clip.npz", **{k: v for k, v in (GOOD | changes).items() if v is not None})
    return folder / "clip.npz"


@given(unseen=st.sets(st.tuples(st.integers(2, 29), st.integers(1, 8))), table=st.none() | st.floats(-1, 0.5))
def test_a_track_reads_back_as_it_was_written(tmp_path_factory, unseen, table):
    folder, points = tmp_path_factory.mktemp("track"), GOOD["points"].copy()
    for place in unseen:
        points[place] = np.nan
    write_track(folder / "again.npz", read_track(saved(folder, points=points, table_height=table)))
    track = read_track(folder / "again.npz")

    np.testing.assert_array_equal(track.points, points)
    np.testing.assert_array_equal(track.held, GOOD["held"])
    assert (track.kind, track.table_height) == ("rope", table)


def test_the_forms_that_people_save_are_understood(tmp_path):
    points = GOOD["points"].astype(np.float32)
    points[5, 3, 1] = np.inf
    loose = {"time": GOOD["time"][:, None], "rest": GOOD["rest"].ravel(), "held": GOOD["held"][0].astype(int)}
    track = read_track(saved(tmp_path, points=points, table_height=[np.nan], **loose))

    np.testing.assert_array_equal(track.held, GOOD["held"])
    assert np.isnan(track.points[5, 3]).all()
    assert track.table_height is None


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"held": None}, "has no held"),
        ({"points": 1000 * GOOD["points"]}, "1e\\+03 times as far apart"),
        ({"points": 1000 * GOOD["points"], "rest": 1000 * GOOD["rest"]}, "in metres"),
        ({"time": 1000 * GOOD["time"]}, "in seconds"),
        ({"time": GOOD["time"][::-1]}, "time must rise"),
        ({"points": GOOD["points"].transpose(1, 0, 2)}, "call for \\[30, 9, 3\\]"),
        ({"points": np.nan * GOOD["points"]}, "only 0 of 9 points"),
        ({"rest": GOOD["rest"] * (1, 0)}, "along one line"),
        ({"table": 0.0}, "key is table_height"),
        ({"table_height": 2.0}, "under table_height"),
        ({"time": np.array(["a"] * 30)}, "Save it as numbers"),
        ({"rest": np.array([{}] * 9)}, "cannot be read"),
    ],
)
def test_a_fault_is_named_with_its_file(tmp_path, changes, message):
    with pytest.raises(BadInput, match=f"clip.npz: .*{message}"):
        read_track(saved(tmp_path, **changes))


def test_the_error_is_the_mean_absolute_one_per_coordinate_of_what_was_seen(tmp_path):
    points = GOOD["points"].copy()
    points[10:, 4] = np.nan
    guess = GOOD["points"] + np.array([0.003, -0.006, 0])
    guess[10:, 4] = 9
    assert read_track(saved(tmp_path, points=points)).error(guess) == pytest.approx(0.003)
