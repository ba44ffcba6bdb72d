"""Datasets on pyarrow filesystems. S3 is a real server on loopback."""

import json
import os
from types import SimpleNamespace

import numpy as np
import pytest
from pyarrow import fs

from foldline.datasets import is_table, open_dataset, read_table
from foldline.errors import BadInput
from foldline.jobs.recipes.reader import build_recipe
from foldline.storage.uris import is_uri, joined, open_uri
from tests.aloha_files import write_recording
from tests.datasets.edits import DATA, VIDEO, codes
from tests.factories import CAMERA, make_dataset, make_v2_dataset


@pytest.fixture
def cached(tmp_path, monkeypatch):
    """The contents of the files in the cache that have a suffix."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return lambda suffix: [path.read_bytes() for path in (tmp_path / "cache").rglob(f"*{suffix}")]


def upload(s3, folder):
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        with s3.filesystem.open_output_stream(
            f"{s3.path}/{path.relative_to(folder.parent).as_posix()}"
        ) as file:
            file.write(path.read_bytes())
    return f"{s3.uri}/{folder.name}"


def test_a_file_uri_is_read_in_place(tmp_path, cached):
    make_dataset(tmp_path / "my towels é")
    uri = (tmp_path / "my towels é").as_uri()
    assert codes(open_dataset(uri).episodes[1].videos[CAMERA].read([2])) == [1002] and not cached("")
    assert build_recipe({"task": "fold_towel"}, [f"reference.path={uri}"], "").reference.path.endswith(
        "towels é"
    )


def test_a_remote_uri_stays_as_it_is_in_a_recipe():
    uri = "s3://bucket/Towels?region=eu-west-1"
    assert build_recipe({"task": "fold_towel"}, [f"reference.path={uri}"], "").reference.path == uri
    assert joined(uri, "a b") == "s3://bucket/Towels/a%20b?region=eu-west-1"
    assert is_uri(uri) and not is_uri("C://data") and not is_uri("ann/towels")


@pytest.mark.parametrize(
    ("uri", "message"),
    [
        ("s4://bucket/x", "unknown scheme 's4'"),
        ("s3:///x", "names no bucket"),
        ("file://data/x", "three slashes"),
        ("s3://KEY:hunter/2@bucket/x", r"^s3://\.\.\.@bucket/x: a secret"),
    ],
)
def test_a_bad_uri_is_refused_before_anything_is_asked(uri, message):
    with pytest.raises(BadInput, match=message):
        open_dataset(uri)


def test_naming_a_server_stops_the_sdks_from_asking_anyone_else(monkeypatch):
    asked = []
    monkeypatch.setattr(
        fs, "FileSystem", SimpleNamespace(from_uri=lambda uri: asked.append(uri) or (None, ""))
    )
    monkeypatch.setattr(os, "environ", {"AWS_ENDPOINT_URL": "http://127.0.0.1:1/"})
    open_uri("s3://b/x")
    open_uri("gs://b/x?endpoint_override=127.0.0.1:1")
    assert os.environ["AWS_EC2_METADATA_DISABLED"] == "true"
    assert asked[0] == "s3://b/x?region=us-east-1&scheme=http&endpoint_override=127.0.0.1%3A1"
    assert asked[1].startswith("gs://anonymous@b/x?")


def test_only_what_is_read_comes_from_s3_and_a_changed_file_comes_again(s3, tmp_path, cached, command):
    episodes = make_v2_dataset(root := tmp_path / "my towels é")
    uri = upload(s3, root)
    assert json.loads(command("inspect", uri, "--json").out)["frames"] == 22
    assert cached(".parquet") == cached(".mp4") == []
    episode = open_dataset(uri, survey=False).episodes[1]
    np.testing.assert_array_equal(episode.state, episodes[1].state)
    assert codes(episode.videos[CAMERA].frames()) == list(range(1000, 1006))
    assert cached(".parquet") + cached(".mp4") == [(root / name).read_bytes() for name in (DATA, VIDEO)]

    (root / DATA).write_bytes((root / DATA).read_bytes()[:500])
    upload(s3, root)
    with pytest.raises(BadInput, match=rf"^{uri}/{DATA}: .*truncated.*episode 1"):
        open_dataset(uri)


def test_a_run_on_s3_means_its_dataset_once_it_has_one(s3, tmp_path, cached):
    (run := tmp_path / "run").mkdir()
    (run / "run.json").write_text("{}")
    with pytest.raises(BadInput, match="unfinished"):
        open_dataset(upload(s3, run))
    make_dataset(run / "dataset")
    assert open_dataset(upload(s3, run)).lengths == (9, 6, 7) and cached(".mp4") == []
    with pytest.raises(BadInput, match="nothing there"):
        open_dataset(f"{s3.uri}/rum")


def test_hdf5_files_and_tables_on_s3(s3, tmp_path, cached):
    qpos = write_recording(tmp_path / "raw/episode_0.hdf5", pictures="padded")
    (tmp_path / "raw/t.csv").write_text("episode;lift\na;0,25\n")
    uri = upload(s3, tmp_path / "raw")
    episode = open_dataset(f"{uri}/episode_0.hdf5").episodes[0]
    np.testing.assert_array_equal(episode.state, qpos)
    assert cached(".hdf5") == [] and codes(episode.videos["observation.images.cam_high"].read([8])) == [8]
    assert is_table(f"{uri}/t.csv") and read_table(f"{uri}/t.csv").values.tolist() == [[0.25]]


def test_wrong_credentials_are_named_as_the_cause(s3, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(BadInput, match="Check the credentials"):
        open_dataset(f"{s3.uri}/locked")
