"""End-effector poses, segments and openpi's configuration."""

import runpy
import shutil
import sys
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest

from foldline.datasets import CameraFormat, Episode, open_dataset, write_lerobot
from foldline.datasets.identity import signature
from foldline.errors import BadInput
from foldline.jobs.exporting import export
from foldline.jobs.exporting.annotations import end_effector_poses, holding_by_grippers, segment_indices
from foldline.jobs.runs.attempt import load_rollout
from foldline.jobs.runs.run import Run
from foldline.real2sim.twin.record import Contact, EpisodeFit, Twin
from foldline.sim1.rigs import Rig
from scripts.exports.barcodes import REAL
from scripts.exports.runs import barcode_episodes, barcode_run
from tests.factories import make_schema

RIG = Rig("aloha")
TOP, WRIST, LOW = (f"observation.images.{name}" for name in ("top", "wrist", "low"))


def test_a_pose_is_in_its_own_arms_base_frame():
    """By Trossen's URDF, a WidowX AI at rest has its wrist 0.1635 m up, and its fingers level."""
    joints = np.array([[0, 0, 0, 0, 0, 0, 0.25, np.pi / 2, 0, 0, 0, 0, 0, 1]])
    ahead = 0.02 - 0.264 + 0.245 + 0.06775 + 0.02895 + 0.1521
    left, right = end_effector_poses(Rig("wxai"), joints).reshape(2, 10)
    assert left == pytest.approx([ahead, 0, 0.1635, 1, 0, 0, 0, 1, 0, 0.25], abs=1e-3)
    assert right == pytest.approx([0, ahead, 0.1635, 0, 1, 0, -1, 0, 0, 1], abs=1e-3)


def test_overlapping_holds_are_one_segment_and_a_parked_gripper_holds_nothing():
    state = np.zeros((60, 14), np.float32)
    state[5:10, 6] = state[20:24, 6] = state[40:45, 6] = state[5:15, 13] = state[22:, 13] = 1
    episode = Episode(name="0", task="", time=np.arange(60) / 10, state=state, action=state)
    expected = np.repeat([0, 1, 2, 3, 4], [10, 12, 2, 16, 20])
    assert segment_indices(holding_by_grippers(RIG, episode)).tolist() == expected.tolist()


def test_a_runs_segments_are_the_simulators_and_its_grippers_tell_nearly_the_same(finished_run, tmp_path):
    run = Run(finished_run.folder)
    export(run.folder, tmp_path / "out", segments=True, end_effector=True)
    for episode in open_dataset(tmp_path / "out").episodes:
        true = load_rollout(run.attempt(episode.provenance["attempt"])).holding
        assert episode.extras["holding"].tolist() == true.tolist()
        assert np.unique(episode.extras["segment_index"]).tolist() == [0, 1, 2]
        assert (holding_by_grippers(run.recipe().bare_rig(), episode) == true).mean() > 0.9
        fingertips = episode.extras["end_effector.state"][true[:, 0].argmax()]
        assert fingertips[2] + run.recipe().setup.left_base.z == pytest.approx(0.006, abs=0.006)


def test_segments_are_not_guessed_when_a_runs_attempts_are_gone(finished_run, tmp_path):
    run = shutil.copytree(finished_run.folder, tmp_path / "run", ignore=shutil.ignore_patterns("attempts"))
    with pytest.raises(BadInput, match="leave out --segments"):
        export(run, tmp_path / "out", segments=True)
    assert not (tmp_path / "out").exists()


@pytest.fixture(scope="module")
def mix(tmp_path_factory):
    """Its twin saw the right hand hold in rows 3 to 5 of every real episode."""
    folder, size = tmp_path_factory.mktemp("mix"), CameraFormat(height=64, width=64)
    schema = make_schema(joints=RIG.joints, cameras=dict.fromkeys((TOP, WRIST, LOW), size))
    write_lerobot(folder / "real", schema, barcode_episodes(schema, [9, 10, 11, 12], REAL))
    contacts = [Contact(arm=1, kind="grasp", first=3, last=5)]
    fits = [
        EpisodeFit(name=one.name, signature=signature(one), contacts=contacts)
        for one in open_dataset(folder / "real").episodes
    ]
    Twin(episodes=fits).save(folder / "twin")
    mounts = {"top": "overhead", "wrist": "right_wrist", "low": "front"}
    changes = [f"reference.twin={folder}/twin", *(f"cameras.{k}.mount={v}" for k, v in mounts.items())]
    run = barcode_run(folder / "run", [9, 8], folder / "real", changes=changes)
    idle = {
        run.attempt(n): SimpleNamespace(holding=np.zeros((rows, 2), bool)) for n, rows in enumerate([9, 8])
    }
    for attempt in idle:
        attempt.mkdir(parents=True)
    with patch("foldline.jobs.exporting.annotations.load_rollout", idle.get):
        export(run.folder, folder / "mix", version="v2.1", real_share=0.5, end_effector=True, segments=True)
    return folder / "mix"


def test_both_sides_of_a_mix_and_its_validation_episodes_have_every_added_feature(mix):
    episodes = [*open_dataset(mix).episodes, *open_dataset(mix / "validation").episodes]
    assert {episode.provenance["origin"] for episode in episodes} == {"reference", "synthetic"}
    for episode in episodes:
        for key, joints in (("end_effector.state", episode.state), ("end_effector.action", episode.action)):
            assert episode.extras[key] == pytest.approx(end_effector_poses(RIG, joints), abs=1e-5)
        if episode.provenance["origin"] == "reference":
            assert episode.extras["segment_index"][:8].tolist() == [0, 0, 0, 1, 1, 1, 2, 2]


@pytest.fixture
def openpi(monkeypatch):
    """A mock whose classes take only the arguments that openpi's do, and keep them."""

    def taking(*names):
        def make(*values, **given):
            assert set(given) <= set(names)
            return SimpleNamespace(**dict(zip(names, values, strict=False)), **given)

        return make

    def group(inputs=(), outputs=()):
        def push(**more):
            return group([*inputs, *more["inputs"]], [*more["outputs"], *outputs])

        return SimpleNamespace(inputs=inputs, outputs=outputs, push=push)

    masked = taking("mask")
    transforms = SimpleNamespace(
        Group=group, RepackTransform=taking("structure"), DeltaActions=masked, AbsoluteActions=masked
    )
    config = SimpleNamespace(
        TrainConfig=taking("name", "model", "data", "weight_loader"),
        SimpleDataConfig=taking("repo_id", "base_config", "data_transforms"),
        DataConfig=taking("repack_transforms", "action_sequence_keys", "prompt_from_task"),
    )
    loaders = SimpleNamespace(CheckpointWeightLoader=taking("params_path"))
    for name, module in {
        "openpi": SimpleNamespace(transforms=transforms),
        "openpi.models": SimpleNamespace(pi0_config=SimpleNamespace(Pi0Config=taking("pi05"))),
        "openpi.training": SimpleNamespace(config=config, weight_loaders=loaders),
    }.items():
        monkeypatch.setitem(sys.modules, name, module)


def test_openpis_configuration_takes_a_frame_of_the_export_to_the_models_inputs(mix, openpi):
    configs = {one.name: one for one in runpy.run_path(str(mix / "openpi_config.py"))["get_configs"]()}
    assert configs.keys() == {f"{m}_foldline{end}" for m in ("pi0", "pi05") for end in ("", "_end_effector")}
    features = open_dataset(mix).features
    for name, size, changes in (
        ("pi05_foldline", 14, [*range(6), *range(7, 13)]),
        ("pi0_foldline_end_effector", 20, [0, 1, 2, 10, 11, 12]),
    ):
        base, steps = configs[name].data.base_config, configs[name].data.data_transforms(None)
        keys = base.repack_transforms.inputs[0].structure
        assert base.action_sequence_keys == (keys["actions"],) and base.prompt_from_task
        assert features[keys["state"]]["shape"] == features[keys["actions"]]["shape"] == [size]
        assert list(keys["images"].values()) == [TOP, WRIST] and keys["prompt"] == "prompt"

        images = {TOP: np.full((3, 8, 6), 0.2, np.float32), WRIST: np.full((8, 6, 3), 9, np.uint8)}
        made = steps.inputs[0]({"images": images, "state": np.ones(size), "prompt": "Fold."})
        assert {key: (image.shape, image.dtype, image.max()) for key, image in made["image"].items()} == {
            "base_0_rgb": ((8, 6, 3), np.uint8, 51),
            "left_wrist_0_rgb": ((8, 6, 3), np.uint8, 0),
            "right_wrist_0_rgb": ((8, 6, 3), np.uint8, 9),
        }
        assert list(made["image_mask"].values()) == [True, False, True]
        assert np.flatnonzero(steps.inputs[1].mask).tolist() == changes
        assert steps.outputs[-1]({"actions": np.zeros((50, 32))})["actions"].shape == (50, size)


def test_an_action_in_another_place_than_its_state_stays_absolute(tmp_path):
    schema = make_schema(joints=RIG.joints)
    schema = replace(schema, action_names=(*RIG.joints[1::-1], *RIG.joints[2:]))
    export(barcode_run(tmp_path / "run", [3], schema=schema).folder, tmp_path / "out", version="v2.1")
    delta = runpy.run_path(str(tmp_path / "out/openpi_config.py"))["SPACES"][""]["delta"]
    assert np.flatnonzero(delta).tolist() == [*range(2, 6), *range(7, 13)]
