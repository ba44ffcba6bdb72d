import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from foldline.craft.actions.model import mean_trajectory, measure_accuracy
from foldline.craft.discriminator.model import MEASURES, Classifier, measure
from foldline.craft.discriminator.roc import assess, auc, threshold_for
from foldline.craft.learning.augmentation import augment, augment_clip
from foldline.craft.learning.encoder import coverage
from foldline.craft.learning.folder import Card, load_weights, read_card, save_model
from foldline.craft.learning.frames import view_of
from foldline.craft.learning.optimiser import descend, seeded
from foldline.datasets.episode import Label
from foldline.errors import BadInput

scores = st.lists(st.integers(0, 6), min_size=1, max_size=12)


@given(scores, scores)
def test_the_auc_is_the_share_of_pairs_in_order_and_lies_in_its_interval(good, bad):
    found = auc(good, bad)
    assert found.value == pytest.approx(np.mean([(a > b) + (a == b) / 2 for a in good for b in bad]))
    assert 0 <= found.low <= found.value + 1e-9 and found.value - 1e-9 <= found.high <= 1


def test_the_interval_holds_the_true_auc_as_often_as_it_says():
    rng, true = np.random.default_rng(0), 0.8413  # Normals √2 apart give Φ(1).
    found = [auc(rng.normal(2**0.5, 1, 30), rng.normal(0, 1, 50)) for _ in range(400)]
    assert 0.92 <= np.mean([one.low <= true <= one.high for one in found]) <= 0.98


def test_the_threshold_keeps_nine_in_ten_and_each_reason_is_scored_apart():
    values = [*np.arange(1, 11) / 10, 0.0, 0.15, 2.0]
    reasons = [None] * 10 + ["crumpled", "crumpled", "too_fast"]
    found = assess(values, reasons, threshold_for(values, reasons))
    assert (found.kept, found.caught) == pytest.approx((0.9, 2 / 3))
    assert {name: one.value for name, one in found.by_reason.items()} == pytest.approx(
        {"crumpled": 0.95, "too_fast": 0}
    )


def test_a_rectangle_folded_in_half_has_the_measures_of_one():
    masks = torch.zeros(2, 1, 60, 80, dtype=torch.float64)
    masks[0, 0, 10:50, 10:60] = masks[1, 0, 10:30, 10:60] = 1
    flat, folded = measure(masks)[:, 0]
    assert (folded - flat)[[0, 3, 4]].exp().tolist() == pytest.approx([0.5, 1, 0.5], abs=0.01)
    assert folded[[1, 2, 7, 8]].tolist() == pytest.approx([-5 / 60, -10 / 60, 1, 1], abs=0.01)
    assert measure(torch.zeros_like(masks)).isfinite().all()


@pytest.mark.parametrize(("signal", "low", "high"), [(3, 0.9, 1), (0, 0.35, 0.65)])
def test_the_judge_finds_the_one_thing_that_tells_and_nothing_in_noise(signal, low, high):
    with seeded(0, 1):
        shapes, accepted = torch.randn(260, 3, 3, MEASURES), torch.rand(260) < 0.5
        shapes[:, -1, 1, :2] += signal * accepted[:, None]
        judge = Classifier(100, 3, 3)
        judge.fit(shapes[:100], accepted[:100])
        found = judge(shapes[100:]).detach()
    assert low <= auc(found[accepted[100:]], found[~accepted[100:]]).value <= high


def labelled_square():
    frames = np.full((6, 32, 48, 4), 120, np.uint8)
    frames[..., 3] = Label.TABLE
    frames[:, 8:24, 18:32, 3] = Label.OBJECT
    frames[:, :4, :4, 3] = Label.RIGHT_ARM
    return frames


def test_coverage_is_the_share_of_each_cell():
    found = coverage(labelled_square())[-1]
    assert found[0, 2, 3:9] == pytest.approx([0, 0.5, 1, 1, 1, 0], abs=0.01)
    assert found[:, 0, 0].tolist() == [0, 0, 1, 0]
    assert found.sum(axis=0) == pytest.approx(1, abs=0.01)


def test_a_disguise_colours_the_object_apart_from_the_table_and_lasts_through_a_clip():
    frames, rng = labelled_square(), np.random.default_rng(0)
    found = augment(np.tile(frames, (10, 1, 1, 1)), rng).astype(float)
    assert np.median(np.abs(found[:, 16, 24] - found[:, 28, 40])) > 10
    assert not np.ptp(augment_clip({"top": frames}, rng)["top"], axis=0).any()
    assert (frames == labelled_square()).all()


@given(st.integers(16, 2160), st.integers(16, 3840), st.booleans())
def test_every_camera_has_a_small_view(height, width, fixed):
    view = view_of(height, width, fixed)
    assert view.height * view.width <= 3 * 96 * 128


def test_descent_solves_a_linear_problem():
    with seeded(0, 1):
        network, inputs, matrix = torch.nn.Linear(6, 3), torch.randn(50, 6), torch.randn(6, 3) / 2
        descend(network, lambda: (network(inputs) - inputs @ matrix).square().mean(), 200, rate=0.1, decay=0)
    assert torch.allclose(network.weight.T, matrix, atol=0.01)


def test_the_mean_trajectory_follows_each_episodes_own_length():
    ramps = [np.linspace(0, 1, 5)[:, None], np.linspace(0, 3, 40)[:, None]]
    assert mean_trajectory(ramps, 3).ravel() == pytest.approx([0, 1, 2])


def test_the_error_ratio_does_not_depend_on_a_columns_unit():
    true, units = np.ones((4, 2)) * [1, 100], np.array([1, 100])
    found = measure_accuracy([true], [true + np.array([0.1, 30])], [0.1 * true], [0 * true], units)
    assert (found.ratio, found.coverage) == pytest.approx((0.2, 0.5))


class Toy(Card):
    kind: str = "toy"
    format_version: int = 1


def test_a_model_folder_refuses_newer_formats_damage_and_other_contents(tmp_path):
    folder, network = tmp_path / "model", torch.nn.Linear(2, 2)
    for _ in range(2):
        save_model(folder, Toy(), network)
    load_weights(folder, copy := torch.nn.Linear(2, 2))
    assert read_card(folder, Toy) == Toy() and torch.equal(copy.weight, network.weight)
    with pytest.raises(BadInput, match="missing or damaged"):
        load_weights(folder, torch.nn.Linear(3, 2))
    for place, card in ((folder, Toy(kind="other")), (tmp_path, Toy()), (folder / "model.json", Toy())):
        with pytest.raises(BadInput, match="something other"):
            save_model(place, card, network)
    with pytest.raises(BadInput, match="no writable folder"):
        save_model(folder / "model.json" / "below", Toy(), network)
    with pytest.raises(BadInput, match="not a model from `foldline toy train`"):
        read_card(tmp_path, Toy)
    (folder / "model.json").write_text(json.dumps({"kind": "toy", "format_version": 2, "new": 1}))
    with pytest.raises(BadInput, match="format 2"):
        read_card(folder, Toy)
