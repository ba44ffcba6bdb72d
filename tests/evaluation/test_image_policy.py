import cv2
import numpy as np
import pytest

from foldline.craft.learning.frames import View
from foldline.evaluation.learning.chunks import Plans
from foldline.evaluation.learning.image_policy import (
    Augmentation,
    Footage,
    ImageActor,
    ImagePolicy,
    ImagePolicyCard,
    augmented,
    next_change,
    train_image_policy,
)

CARD = ImagePolicyCard(
    state_names=("gripper", "slide"),
    fps=5,
    chunk=6,
    views={"top": View(height=32, width=48, fixed=True)},
    counted_from=(1, None),
)


def picture(place):
    return cv2.circle(np.full((32, 48, 3), 60, np.uint8), (round(24 + 16 * place), 16), 4, (250, 200, 40), -1)


def reaching(place, towards=None):
    """A slide goes to where the spot is, and the gripper then closes. Actions have their columns swapped."""
    slide, gripper = (towards or place) * np.minimum(np.arange(13) / 6, 1), 1.0 * (np.arange(13) < 9)
    return Footage(
        state=np.column_stack([gripper, slide])[:-1].astype(np.float32),
        action=np.column_stack([slide, gripper])[1:].astype(np.float32),
        frames={"top": np.array([picture(place)] * 12)},
    )


def first_chunk(policy, place):
    return policy.predict(np.float32([[1, 0]]), {"top": picture(place)[None]})[0]


def test_it_goes_where_only_the_picture_says_and_is_the_same_once_saved(tmp_path):
    episodes = list(map(reaching, np.linspace(-1, 1, 16)))
    policy = train_image_policy(CARD, episodes, None, Augmentation(shift=0), steps=250)
    policy.save(tmp_path / "policy")
    actor = ImageActor(loaded := ImagePolicy.load(tmp_path / "policy"))
    for place in (-0.75, 0.75):
        assert np.array_equal(first_chunk(loaded, place), first_chunk(policy, place))
        actor.begin("")
        state, larger = np.float32([1, 0]), cv2.resize(picture(place), (96, 64))
        for _ in range(7):
            state = actor({"observation.state": state, "top": larger})[::-1].copy()
        assert state[1] == pytest.approx(place, abs=0.3)  # Without the picture, one is off by 0.75.


def test_an_episode_of_no_weight_is_not_learnt_from():
    episodes = [reaching(place, towards) for towards in (1, -1) for place in (-0.5, 0.5)]
    for weights, end in (([1.0, 0], 1), ([0, 1.0], -1)):
        policy = train_image_policy(CARD, episodes, np.repeat(weights, 2), steps=80)
        assert first_chunk(policy, 0.5)[-1, 0] == pytest.approx(end, abs=0.7)


def test_the_goal_is_the_next_row_in_which_either_gripper_has_changed():
    closed = np.array([[0, 0, 1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 0, 0, 0]], bool).T
    assert next_change(closed).tolist() == [2, 2, 3, 5, 5, 7, 7, 7]
    assert next_change(np.array([[1, 1, 0, 0, 1, 1, 0, 0]], bool).T).tolist() == [4, 4, 4, 4, 6, 6, 7, 7]


def test_augmentation_shifts_no_further_than_it_is_told_and_none_changes_nothing():
    rng, pictures = np.random.default_rng(0), [picture(0)] * 60
    assert np.array_equal(augmented(pictures, Augmentation(shift=0, colour=0), rng), pictures)
    spots = augmented(pictures, Augmentation(shift=2), rng).numpy()[..., 0] > 130
    assert {np.nonzero(spot)[1].mean() for spot in spots} == {22, 23, 24, 25, 26}


def test_overlapping_chunks_are_averaged():
    plans, actions = Plans(fps=10), []
    for frame in range(5):
        if plans.due:
            plans.add(np.full((4, 1), frame, np.float32))
        actions.append(plans.next_action().item())
    assert actions == [0, 0, 1, 1, 3]
