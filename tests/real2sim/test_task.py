"""What the end of an episode says of its object."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from foldline.real2sim.endings import fit_ending
from foldline.real2sim.replay.motion import Motion
from foldline.real2sim.task import Replay, learn_task, steadier_bending, stiffest_rope, tidier_bending
from foldline.real2sim.twin.record import EpisodeFit, Twin
from foldline.sim1.objects.material import RopeMaterial
from foldline.sim1.objects.settings import RopeSettings
from foldline.sim1.playback import Played
from foldline.sim1.rigs import Rig
from foldline.sim1.tabletop import Tabletop
from tests.sim1.tasks.test_goal import TOWEL, folded
from tests.twins import TOWEL as SLID
from tests.twins import Recording


def test_the_object_is_found_where_an_episode_leaves_it(tmp_path):
    recording = Recording.make(1)
    (episode,), (fit,) = recording.episodes, recording.fits
    cv2.imwrite(path := str(tmp_path / "empty.png"), recording.background[..., ::-1])
    cameras = {"top": fit.cameras["top"].model_copy(update={"background": path})}
    # The hand lifts again as it came down.
    rows = [*range(len(episode)), 15, 15, 15, 15, 15, 15]
    state = episode.state[rows]
    state[-5:, 1] -= np.linspace(0.2, 0.6, 5)
    videos = {key: type(video)(video.read(rows)) for key, video in episode.videos.items()}
    longer = replace(episode, time=np.arange(len(rows)) / 10, state=state, action=state, videos=videos)
    start = fit.model_copy(update={"cameras": cameras})

    ending = fit_ending(Twin(), recording.rig, longer, start, SLID, tmp_path).tabletop
    assert (ending.x, ending.y) == pytest.approx((SLID.x + 0.09, SLID.y), abs=0.015)


def ended(vertices, overlap):
    played = Played(vertices=vertices[None], holding=np.zeros((1, 1), bool), settled=vertices, stopped="")
    motion = Motion(time=np.zeros(1), state=np.zeros((1, 6)), tabletop=TOWEL, played=played)
    return Replay(
        fit=EpisodeFit(name="0", signature="0" * 64), tabletop=TOWEL, motion=motion, overlap=overlap
    )


@pytest.mark.parametrize(
    ("overlaps", "left_out"),
    [([0.7] * 3 + [0.55] * 4 + [0.4], {"7"}), ([0.7] * 2 + [0.55] * 6, None), ([0.7] * 3 + [0.4] * 5, None)],
)
def test_replays_that_nearly_agree_with_their_video_teach_beside_several_that_do(overlaps, left_out):
    replays = [
        replace(ended(folded(TOWEL), overlap), fit=EpisodeFit(name=str(number), signature="0" * 64))
        for number, overlap in enumerate(overlaps)
    ]
    task, faults = learn_task(replays)
    assert (task and set(faults)) == left_out


def test_a_stiffer_cloth_is_taken_only_if_it_is_neater_and_as_like_the_video():
    neat, usual = folded(TOWEL), TOWEL.material.bending
    flopped = neat.copy()
    flopped[:, 0] = np.abs(flopped[:, 0] + 0.12) - 0.12

    def stiffer(overlap):
        return lambda bending: ended(neat if bending > 5 * usual else flopped, overlap)

    assert tidier_bending(ended(flopped, 0.8), stiffer(0.8)) == pytest.approx(6 * usual)
    assert tidier_bending(ended(flopped, 0.8), stiffer(0.7)) is None
    assert tidier_bending(ended(neat, 0.8), stiffer(0.8)) is None


@pytest.mark.usefixtures("solver")
def test_a_rope_that_lies_in_curves_is_not_stiff_and_a_straight_one_may_be():
    settings, rig = RopeSettings(bending=(2e-6, 1e-3)), Rig("aloha")
    wavy, straight = (
        Tabletop(shape="rope", width=0.4, vertices=21, material=RopeMaterial(), waves=waves)
        for waves in ((0, 0, 1), (0,))
    )
    assert stiffest_rope(rig, [wavy], settings) < 1e-4 < stiffest_rope(rig, [straight], settings) == 1e-3


def test_an_ending_that_turns_on_the_bending_moves_it_to_where_endings_are_alike():
    neat, usual = folded(TOWEL), TOWEL.material.bending

    def cloths(overlap, low, high):
        """Stiffer ones spring open, and limper ones flop, each in its own way."""

        def again(bending):
            if bending > high * usual:
                return ended(TOWEL.positions(), overlap)
            vertices, flop = neat.copy(), 0.06 * (round(np.log(bending / usual) / np.log(1.6)) % 2)
            if bending < low * usual:
                vertices[:, 0] = np.abs(vertices[:, 0] + flop) - flop
            return ended(vertices, overlap)

        return again

    lucky = ended(neat, 0.8)
    assert steadier_bending(lucky, cloths(0.8, 2, 8)) == pytest.approx(1.6**3 * usual)
    assert steadier_bending(lucky, cloths(0.7, 2, 8)) is None
    assert steadier_bending(lucky, cloths(0.8, 0.5, 8)) is None
