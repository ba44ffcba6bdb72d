import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.datasets.mixing import plan_mix, resample
from foldline.errors import BadInput
from foldline.jobs.exporting.sampler import MixSampler

LENGTHS = st.lists(st.integers(40, 1500), min_size=1, max_size=30)


@given(LENGTHS, LENGTHS, st.sampled_from([0.3, 0.5, 0.7]), st.integers(0, 99))
def test_the_share_is_of_frames_and_every_real_episode_is_used_alike(synthetic, real, share, seed):
    weights = np.random.default_rng(seed).lognormal(0, 0.5, len(synthetic))
    copies = plan_mix(synthetic, weights, real, share, seed)
    assert copies.real @ real / (copies.real @ real + copies.synthetic @ synthetic) == pytest.approx(
        share, abs=0.005
    )
    assert copies.real.min() >= 1 and np.ptp(copies.real) <= 1 and copies.synthetic.min() >= 1


def test_without_weights_a_few_real_episodes_are_repeated_and_no_synthetic_one_is():
    rng = np.random.default_rng(0)
    copies = plan_mix(rng.integers(200, 600, 2000), np.ones(2000), rng.integers(100, 900, 20), 0.5, 0)
    assert (copies.synthetic == 1).all()


def test_copies_are_the_weights_rounded_and_right_on_average():
    weights = np.array([0, 0.25, 0.5, 1, 1.75, 2.5])
    copies = np.array([resample(weights, np.random.default_rng(seed)) for seed in range(2000)])
    assert (np.abs(copies - weights) < 1).all() and (copies.sum(axis=1) == 6).all()
    np.testing.assert_allclose(copies.mean(axis=0), weights, atol=0.04)


def test_a_share_that_needs_a_vast_dataset_is_refused():
    with pytest.raises(BadInput, match=r"500 times the frames.*nearer to 0\.5"):
        plan_mix([100], [1], [100], 0.999, 0)


@pytest.fixture
def root(tmp_path):
    """Rows 0 to 9 are real. The synthetic episodes after them have 20, 30 and 40, and weights 3, 0 and 1."""
    (meta := tmp_path / "meta").mkdir()
    (meta / "sampling.csv").write_text("episode,frames,real,weight\n0,10,1,1\n1,20,0,3\n2,30,0,0\n3,40,0,1\n")
    (meta / "foldline.json").write_text(json.dumps({"format_version": 1, "mix": {"real_share": 0.5}}))
    (meta / "info.json").write_text(json.dumps({"total_frames": 100}))
    return tmp_path


def test_the_sampler_draws_each_frame_its_due(root):
    counts = np.bincount(list(MixSampler(root, num_samples=1000)))
    assert counts.tolist() == [50] * 10 + [15] * 20 + [0] * 30 + [5] * 40
    chosen = MixSampler(root, episodes=[3, 0], real_share=0.2, drop_last_frames=5, num_samples=175)
    assert np.bincount(list(chosen)).tolist() == [7] * 5 + [0] * 5 + [4] * 35
    assert sorted(MixSampler(root, real_share=0.1, weights=False)) == list(range(100))
    with pytest.raises(ValueError, match="needs real episodes"):
        MixSampler(root, episodes=[1, 3])


def test_the_samplers_epochs_repeat_by_seed_resume_and_split_between_processes(root):
    sampler = MixSampler(root, seed=3)
    first, second = list(sampler), list(sampler)
    assert first != second and first != list(MixSampler(root, seed=4))
    sampler.load_state_dict({"epoch": 1, "start_index": 60})
    assert list(sampler) == second[60:]
    assert [list(MixSampler(root, seed=3, rank=n, world_size=2)) for n in (0, 1)] == [first[::2], first[1::2]]
