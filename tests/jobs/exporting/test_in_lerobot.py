"""Quick versions of `scripts/check_export.py`."""

import math
import os

import numpy as np
import pytest

from foldline.datasets import open_dataset, write_lerobot
from foldline.datasets.lerobot.features import plain_form
from foldline.datasets.lerobot.writer import lerobot_writer
from foldline.errors import BadInput
from foldline.jobs.exporting import export
from scripts.exports.barcodes import REAL, odd_lengths
from scripts.exports.lerobot_process import lerobot, train_as_the_card_says
from scripts.exports.runs import JOINTS, barcode_episodes, barcode_run, recorder_features
from tests.factories import make_schema

pytestmark = pytest.mark.xdist_group("lerobot")

EXTRAS = {
    "observation.effort": {"dtype": "float32", "shape": [4], "names": {"motors": JOINTS}},
    "next.done": {"dtype": "bool", "shape": [1], "names": None},
}


@pytest.fixture(scope="module")
def ask(lerobot_python, tmp_path_factory):
    with lerobot(lerobot_python, tmp_path_factory.mktemp("lerobot")) as call:
        yield call


@pytest.fixture(scope="module")
def ask_v21(tmp_path_factory):
    if not (python := os.environ.get("FOLDLINE_LEROBOT_V21_PYTHON")):
        pytest.skip("needs lerobot 0.3.3: set FOLDLINE_LEROBOT_V21_PYTHON (see docs/development.md)")
    with lerobot(python, tmp_path_factory.mktemp("lerobot")) as call:
        yield call


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, schema = tmp_path_factory.mktemp("barcodes"), make_schema(fps=50, joints=JOINTS)
    write_lerobot(folder / "real", schema, barcode_episodes(schema, [9, 3, 15, 5], REAL))
    return barcode_run(folder / "run", [11, 1, 21, 13, 7], folder / "real", weights=[1, 1, 0, 2, 1])


@pytest.mark.parametrize(
    ("fps", "features", "codec"),
    [
        (30, recorder_features(height=48), None),
        (50, recorder_features(), "h264"),
        (30, recorder_features("image") | EXTRAS, None),
    ],
    ids=["default", "h264", "images and extras"],
)
def test_lerobot_merges_an_export_with_its_own_recording_in_both_orders(ask, tmp_path, fps, features, codec):
    real, ours = tmp_path / "real", tmp_path / "ours"
    ask("record", root=real, fps=fps, lengths=[7, 5], features=features, codec=codec)
    export(barcode_run(tmp_path / "run", [5, 1, 9], real).folder, ours)
    assert open_dataset(ours).features == open_dataset(real).features
    codes = {ours: list(range(15)), real: list(range(REAL, REAL + 12))}
    for first, second in ((ours, real), (real, ours)):
        ask("merge", roots=[first, second], out=(merged := tmp_path / f"{first.name} first"))
        seen = ask("read", root=merged)
        assert seen["codes"] == codes[first] + codes[second] and not seen["wrong"]
        assert [task == "plié real" for task in seen["tasks"]] == [code >= REAL for code in seen["codes"]]
    assert ask("read", root=ours, ends_only=True)["shapes"] == seen["shapes"]
    with pytest.raises(BadInput, match="something other"):  # It has Foldline's columns, and real episodes.
        write_lerobot(merged, make_schema(), [])


def test_lerobot_reads_a_mix_without_the_features_that_are_not_simulated(ask, tmp_path):
    real, pose = tmp_path / "real", {"pose": {"dtype": "float64", "shape": [2, 3], "names": None}}
    others = pose | {"operator": {"dtype": "string", "shape": [1], "names": None}}
    ask("record", root=real, fps=30, lengths=[3, 3], features=recorder_features("image") | others)
    export(barcode_run(tmp_path / "run", [3], real).folder, tmp_path / "mix", real_share=0.5)
    seen = ask("read", root=tmp_path / "mix")
    assert seen["codes"] and not seen["wrong"] and not others.keys() & seen["shapes"].keys()


@pytest.mark.parametrize(("version", "reader"), [("v3.0", "ask"), ("v2.1", "ask_v21")])
def test_lerobot_reads_a_mix_and_not_its_validation(run, tmp_path, request, version, reader):
    ask = request.getfixturevalue(reader)
    exported = export(run.folder, tmp_path / "mix", version=version, real_share=0.5)
    seen, apart = (ask("read", root=root) for root in (exported.out, exported.validation))
    assert not seen["wrong"] and not apart["wrong"] and not set(seen["codes"]) & set(apart["codes"])
    assert np.mean(np.array(seen["codes"]) >= REAL) == pytest.approx(0.5, abs=0.005)
    assert seen["action_mean"] == pytest.approx(np.mean(seen["codes"]))


def test_the_sampler_feeds_a_data_loader_in_the_trainers_environment(ask, run, tmp_path):
    export(run.folder, tmp_path / "mix", real_share=0.5, copies=False)
    codes = np.array(ask("sample", root=tmp_path / "mix", num_samples=90))
    # The synthetic episodes' weighted lengths are 11, 1, 0, 26 and 7, which make 45.
    assert np.histogram(codes, [0, 11, 12, 33, 46, 53, 2**16])[0].tolist() == [11, 1, 0, 26, 7, 45]


def test_the_cards_command_trains(lerobot_python, run, tmp_path):
    export(run.folder, tmp_path / "mix", real_share=0.5, copies=False)
    losses, log = train_as_the_card_says(lerobot_python, tmp_path / "mix", tmp_path)
    assert len(losses) == 2 and all(map(math.isfinite, losses)) and "MixSampler" in log
    export(run.folder, tmp_path / "mix")  # Training left nothing in the folder.


def test_lerobot_033_reads_past_episode_1000(ask_v21, tmp_path):
    schema, lengths = make_schema(fps=30, joints=JOINTS), [1, *odd_lengths(4, 9, 0)]
    with lerobot_writer(tmp_path, plain_form(schema), "v2.1", known_as=tmp_path) as writer:
        for episode, copies in zip(barcode_episodes(schema, lengths), [998, 1, 1, 1, 1], strict=True):
            writer.add(episode, copies)
    seen = ask_v21("read", root=tmp_path, first_episode=998)
    assert (
        seen["codes"] == list(range(1, sum(lengths))) and seen["episodes"][-1] == 1001 and not seen["wrong"]
    )
