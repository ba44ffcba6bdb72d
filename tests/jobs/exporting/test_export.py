import json
import re
import shutil
import signal
import subprocess
import sys
import tomllib
from collections import Counter
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from huggingface_hub import DatasetCard

from foldline.datasets import CameraFormat, open_dataset, write_lerobot
from foldline.errors import BadInput
from foldline.jobs.exporting import export
from foldline.reporter import Reporter
from foldline.storage.privacy import without_places
from scripts.exports import barcodes
from scripts.exports.runs import CAMERA, JOINTS, barcode_episodes, barcode_run
from tests.aloha_files import write_recording
from tests.factories import make_schema
from tests.folders import contents

SCHEMA = make_schema(joints=JOINTS)
WEIGHTS = [0, 2, 1, 1, 0.5, 1.5, 1, 1]


def first_codes(folder):
    """Each episode's first code, once every picture is seen to be on its row."""
    episodes = list(open_dataset(folder).episodes)
    for episode in episodes:
        assert list(map(barcodes.read, episode.videos[CAMERA].frames())) == episode.state[:, 0].tolist()
    return [int(episode.state[0, 0]) for episode in episodes]


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder = tmp_path_factory.mktemp("Jo's data") / "towels"
    write_lerobot(folder, SCHEMA, barcode_episodes(SCHEMA, [9, 3, 15, 5, 7, 11], barcodes.REAL))
    return folder


@pytest.fixture(scope="module")
def run(tmp_path_factory, real):
    return barcode_run(tmp_path_factory.mktemp("run"), [11, 5, 21, 1, 13, 17, 7, 9], real, weights=WEIGHTS)


@pytest.mark.parametrize("version", ["v3.0", "v2.1"])
def test_a_mix_has_its_share_its_weights_exact_statistics_and_validation_apart(run, real, tmp_path, version):
    before = contents(run.folder), contents(real)
    exported = export(run.folder, tmp_path / "mix", version=version, real_share=0.5)
    assert (contents(run.folder), contents(real)) == before and [p.name for p in tmp_path.iterdir()] == [
        "mix"
    ]
    mix, apart = open_dataset(tmp_path / "mix"), open_dataset(exported.validation)
    assert (mix.version, mix.features) == (version, open_dataset(real).features)
    actions = np.concatenate([episode.action for episode in mix.episodes]).astype(float)
    assert np.mean(actions[:, 0] >= barcodes.REAL) == exported.real_share == pytest.approx(0.5, abs=0.005)
    stats = json.loads((tmp_path / "mix/meta/stats.json").read_text())
    for name, expected in (("mean", actions.mean(axis=0)), ("q90", np.percentile(actions, 90, axis=0))):
        np.testing.assert_allclose(stats["action"][name], expected)
    pixels = np.concatenate([episode.videos[CAMERA].read() for episode in mix.episodes]) / 255
    np.testing.assert_allclose(np.ravel(stats[CAMERA]["mean"]), pixels.mean(axis=(0, 1, 2)), atol=1e-9)

    assert not set(first_codes(tmp_path / "mix")) & set(first_codes(exported.validation))
    split = run.record().split
    (kept_apart,) = (episode.provenance["reference_episode"] for episode in apart.episodes)
    origins = [episode.provenance for episode in mix.episodes]
    trained_on = {origin["reference_episode"] for origin in origins if not origin["simulated"]}
    assert kept_apart in split.scoring and trained_on == set("012345") - {kept_apart}
    copies = Counter(origin["run_episode"] for origin in origins if origin["simulated"])
    assert copies.keys() == set(range(1, 8)) and copies[1] > copies[4]
    # GR00T picks each statistic's entries by joint.
    assert ({len(values) for values in stats["action"].values()} == {len(JOINTS)}) == (version == "v2.1")


def test_the_seed_decides_the_mix(run, tmp_path):
    for name, seed in zip("abcde", (1, 1, 2, 3, 5), strict=True):
        export(run.folder, tmp_path / name, real_share=0.5, seed=seed)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert len({open_dataset(tmp_path / name).lengths for name in "bcde"}) > 1


def test_without_copies_each_episode_is_stored_once_with_the_statistics_of_the_mix(run, tmp_path):
    export(run.folder, tmp_path / "copied", real_share=0.5, validation=1)
    exported = export(run.folder, tmp_path / "once", real_share=0.5, validation=1, copies=False)
    assert len(set(first_codes(tmp_path / "once"))) == exported.record.episodes == 8 + 5
    assert set(exported.record.mix.validation) < set(run.record().split.scoring)
    copied = json.loads((tmp_path / "copied/meta/stats.json").read_text())
    for key, stats in json.loads((tmp_path / "once/meta/sampled_stats.json").read_text()).items():
        for name, values in stats.items():
            np.testing.assert_allclose(values, copied[key][name])
    assert (
        np.loadtxt(tmp_path / "once/meta/sampling.csv", delimiter=",", skiprows=1)[5:, 3].tolist() == WEIGHTS
    )


def test_real_episodes_are_rewritten_at_the_runs_rate_and_size(real, tmp_path):
    schema = replace(SCHEMA, fps=5, cameras={CAMERA: CameraFormat(height=48, width=96)})
    run = barcode_run(tmp_path / "run", [5, 7, 9], real, schema=schema)
    exported = export(run.folder, tmp_path / "mix", real_share=1, validation=0)
    assert len(first_codes(tmp_path / "mix")) == 6 and open_dataset(tmp_path / "mix").schema == schema
    assert open_dataset(tmp_path / "mix").episodes[0].state[:, 0].tolist() == [*range(50_000, 50_009, 2)]
    assert re.search("from 10 to 5 fps.*resized to 96x48", " ".join(exported.record.repairs))


def test_aloha_recordings_are_mixed_in_as_video_with_their_names_and_velocities(tmp_path):
    for number, length in enumerate((37, 35)):
        write_recording(tmp_path / f"aloha/episode_{number}.hdf5", number, length=length)
    run = barcode_run(tmp_path / "run", [3, 9], tmp_path / "aloha")
    exported = export(run.folder, tmp_path / "mix", real_share=0.5, validation=0)
    recorded, mix = open_dataset(tmp_path / "aloha"), open_dataset(tmp_path / "mix")
    assert (mix.schema.state_names, mix.schema.fps) == (recorded.schema.state_names, 50)
    assert mix.features[camera := "observation.images.cam_high"]["info"]["video.codec"] == "h264"
    assert "not a LeRobot dataset" in " ".join(exported.record.repairs)
    second = mix.episodes[1]
    assert list(map(barcodes.read, second.videos[camera].frames())) == [*range(1000, 1035)]
    np.testing.assert_equal(dict(second.extras), dict(recorded.episodes[1].extras))


def test_a_moved_reference_is_named_again_and_other_data_is_refused(real, tmp_path):
    run = barcode_run(tmp_path / "run", [5, 7, 9], shutil.copytree(real, tmp_path / "here"))
    shutil.rmtree(tmp_path / "here")
    assert export(run.folder, tmp_path / "plain").record.exact
    with pytest.raises(BadInput, match=r"no longer here.*--reference"):
        export(run.folder, tmp_path / "mix", real_share=0.5)
    with pytest.raises(BadInput, match="not the data that the run was made from"):
        export(run.folder, tmp_path / "mix", real_share=0.5, reference=tmp_path / "plain")
    assert export(run.folder, tmp_path / "mix", real_share=0.5, reference=real).validation


def test_a_run_without_a_reference_takes_one_with_its_columns(real, tmp_path):
    run = barcode_run(tmp_path / "run", [5, 7, 9], schema=SCHEMA, weights=[0, 1, 2])
    with pytest.raises(BadInput, match="had no reference"):
        export(run.folder, tmp_path / "mix", real_share=0.5)
    mix = export(run.folder, tmp_path / "mix", real_share=0.5, reference=real).record
    assert mix.synthetic.distinct == 3 and not mix.mix.weighted
    other = barcode_run(tmp_path / "other", [5], schema=make_schema())
    with pytest.raises(BadInput, match="columns are not the run's"):
        export(other.folder, tmp_path / "no", real_share=0.5, reference=real)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--real-share", "50"], "such as 0.5"),
        (["--real-share", "nan"], "from 0 to 1"),
        (["--format", "v2.0"], "Choose from: v3.0, v2.1"),
        (["--no-copies"], "Add --real-share"),
        (["--real-share", "0.5", "--validation", "4"], "only 3 of its usable episodes"),
    ],
)
def test_a_bad_option_gets_one_message_and_writes_nothing(run, tmp_path, command, options, message):
    result = command("export", run.folder, "--out", tmp_path / "out", *options)
    assert result.status == 2 and message in result.err and not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,1\n1,1\n", "out of date"),
        ("0,1\n1,-1\n2,1\n", "episode 1 has"),
        ("0,0\n1,0\n2,0\n", "every weight"),
    ],
)
def test_unusable_weights_are_refused(tmp_path, rows, message):
    run = barcode_run(tmp_path / "run", [3, 3, 3], schema=SCHEMA, weights=[1, 1, 1])
    (run.report / "weights.csv").write_text("episode,weight\n" + rows)
    with pytest.raises(BadInput, match=message):
        export(run.folder, tmp_path / "out", real_share=0)


def test_only_an_untouched_export_of_the_same_run_is_replaced(run, real, tmp_path):
    export(run.folder, tmp_path / "ours", real_share=0.5)
    export(run.folder, tmp_path / "ours", version="2.1")
    assert open_dataset(tmp_path / "ours").version == "v2.1" and not (tmp_path / "ours/validation").exists()
    export(barcode_run(tmp_path / "run", [3], real, changes=["seed=5"]).folder, tmp_path / "another")
    shutil.copytree(real, tmp_path / "recorded")
    (tmp_path / "file").write_text("mine")
    (tmp_path / "ours/data/notes.txt").write_text("mine")
    refusals = {
        "ours": "added or changed",
        "another": "another run",
        "recorded": "something other",
        "file": "other",
    }
    before = list(map(contents, (tmp_path, real, run.folder)))
    for out, message in (
        refusals | dict.fromkeys([run.dataset, run.folder, real / "new"], "is read")
    ).items():
        with pytest.raises(BadInput, match=message):
            export(run.folder, tmp_path / out)
    assert list(map(contents, (tmp_path, real, run.folder))) == before


def test_a_second_export_to_the_same_folder_is_refused(run, tmp_path):
    class Intruder(Reporter):
        def stage(self, name):
            with pytest.raises(BadInput, match="another job"):
                export(run.folder, tmp_path / "out")
            return super().stage(name)

    export(run.folder, tmp_path / "out", reporter=Intruder())
    assert len(first_codes(tmp_path / "out")) == 8


KILLED = """
import os, signal, sys
from foldline.jobs.exporting import export, exporter
exporter.write_card = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
export(*sys.argv[1:], real_share=0.5)
"""


def test_a_killed_export_leaves_the_earlier_one_and_can_be_rerun(run, tmp_path):
    export(run.folder, tmp_path / "out")
    before = contents(tmp_path / "out")
    killed = subprocess.run([sys.executable, "-c", KILLED, run.folder, tmp_path / "out"])
    assert killed.returncode == -signal.SIGKILL and contents(tmp_path / "out") == before
    assert export(run.folder, tmp_path / "out", real_share=0.5).validation
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_the_card_of_a_generated_run(finished_run, tmp_path, command):
    result = command("export", finished_run.folder, "--out", tmp_path / "mix", "--real-share", 0.5)
    assert result.status == 0 and "nothing in this mix is real" in result.err and "Stand-in" in result.out
    verdict = json.loads((finished_run.folder / "report/report.json").read_text())["verdict"]
    for folder in (finished_run.folder / "dataset", tmp_path / "mix"):
        card = DatasetCard.load(folder / "README.md")
        assert card.data.task_categories == ["robotics"] and "synthetic" in card.data.tags
        assert verdict in card.text.replace("\\", "") and "simulated stand-in" in card.text
        assert (
            tomllib.loads(re.search("```toml\n(.*)```", card.text, re.DOTALL)[1])["cloth"]["vertices"] == 13
        )
    for episode in open_dataset(tmp_path / "mix").episodes:
        if episode.provenance["origin"] == "synthetic":
            assert len(episode.side["object.vertices"]) == len(episode)


def test_nothing_in_an_export_names_a_local_path(run, real, tmp_path):
    export(run.folder, tmp_path / "mix", real_share=0.5)
    assert 'path = "towels"' in (tmp_path / "mix/README.md").read_text()
    for text in (contents(tmp_path / "mix") | contents(run.dataset)).values():
        assert real.parent.name.encode() not in text and str(tmp_path.parent).encode() not in text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/Jo Smith/my towels/", "my towels"),
        ("C:\\Users\\jo\\shirt.obj", "shirt.obj"),
        ("s3://KEY:se/cret@bucket/real?endpoint_override=host/x", "real"),
        ("s3://KEY:secret@bucket", "(remote)"),
        ("cloth.mesh=/home/Jo Smith/a.obj", "cloth.mesh=a.obj"),
        ('look.table_photos=["/home/Jo Smith/a.png"]', 'look.table_photos=["a.png"]'),
        ("Unreadable: /home/jo/a.mp4 is short", "Unreadable: a.mp4 is short"),
        ("lerobot/aloha_static_towel", "lerobot/aloha_static_towel"),
        ("left/right at 2 rad/s, in 'data/{x}/y'", "left/right at 2 rad/s, in 'data/{x}/y'"),
    ],
)
def test_places_are_cut_to_their_last_name(text, expected):
    assert without_places({"key": [text]}) == {"key": [expected]}


def test_an_export_goes_to_an_object_store(run, s3):
    exported = export(run.folder, f"{s3.uri}/mix", real_share=0.5)
    assert len(first_codes(f"{s3.uri}/mix")) == exported.record.episodes
    assert len(first_codes(exported.validation)) == 1


def test_the_same_recipe_on_other_reference_data_is_another_run(run, real, tmp_path):
    export(run.folder, tmp_path / "out")
    recorded = open_dataset(real)
    write_lerobot(tmp_path / "fewer", recorded.schema, list(recorded.episodes)[1:])
    with pytest.raises(BadInput, match="another run"):
        export(barcode_run(tmp_path / "run", [3], tmp_path / "fewer").folder, tmp_path / "out")


def test_a_path_that_the_older_lerobot_cannot_load_gets_a_note(tmp_path, real):
    run, said = barcode_run(tmp_path / "run", [3], real), {}
    for name, version in (("a[1]", "v2.1"), ("b[1]", "v3.0"), ("c", "v2.1")):
        export(run.folder, tmp_path / name, version=version, reporter=(reporter := Mock(wraps=Reporter())))
        said[name] = "square brackets" in str(reporter.note.call_args_list)
    assert said == {"a[1]": True, "b[1]": False, "c": False}
