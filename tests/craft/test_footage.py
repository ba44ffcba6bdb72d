import numpy as np
import pytest

from foldline.craft.small import examples
from foldline.datasets import VideoArray
from foldline.errors import BadInput
from tests.craft.scenes import footage
from tests.factories import barcodes, read_barcode

GOOD = footage()[0]
GRAIN = np.random.default_rng(0).integers(0, 5, (12, 32, 32, 3), np.uint8)
BLACK, FROZEN, EMPTY = VideoArray(GRAIN), VideoArray(GOOD.read([0]) + GRAIN), VideoArray(GRAIN[:0])


def gather(videos):
    return examples.gather(videos, 32, np.random.default_rng(0))


def test_black_frozen_and_empty_videos_are_skipped_by_name():
    takes, skipped = gather({"top": [BLACK, GOOD, FROZEN], "wrist": [EMPTY]})
    assert [take.camera for take in takes] == ["top"]
    assert skipped == ["video 0 of top is black", "video 0 of wrist is empty", "video 2 of top is frozen"]


def test_only_the_black_part_of_a_video_is_left_out():
    (take,), _ = gather({"top": [VideoArray(np.concatenate([GRAIN, GOOD.read()]))]})
    assert len(take.clips) == len(GOOD) // examples.CLIP_FRAMES
    assert take.clips[:, :, :3].min() > GRAIN.max()


@pytest.mark.parametrize(("videos", "cause"), [({}, "it has none"), ({"top": [BLACK]}, "top is black")])
def test_a_reference_with_nothing_to_learn_from_is_refused(videos, cause):
    with pytest.raises(BadInput, match=f"{cause}.*craft.backend"):
        gather(videos)


def test_a_large_reference_is_sampled_from_end_to_end_within_the_memory_limit(monkeypatch):
    monkeypatch.setattr(examples, "MOST_VIDEOS", 2)
    monkeypatch.setattr(examples, "MOST_BYTES", 100_000)
    takes, _ = gather({"top": [VideoArray(barcodes(range(100)))] * 5})
    assert len(takes) == 2
    assert sum(take.clips.nbytes for take in takes) <= 100_000
    rows = np.array(
        [[read_barcode(frame[:3].transpose(1, 2, 0)) for frame in clip] for clip in takes[0].clips]
    )
    assert (np.diff(rows) == 1).all()
    assert (rows.min(), rows.max()) == (0, 99)
