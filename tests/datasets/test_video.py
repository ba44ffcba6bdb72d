import os
import pickle

import av
import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.datasets import VideoArray, VideoFile, write_video
from foldline.datasets.video import read_header, save_video
from foldline.errors import BadInput
from tests.datasets.edits import codes
from tests.factories import barcodes


def write_foreign_video(path, stamps, options=None, frames=None):
    """As other tools encode: B-frames, long gaps between key frames, and the index at the front."""
    with av.open(str(path), "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", rate=30, options=options or {"g": "12", "bf": "3"})
        frames = barcodes(range(len(stamps))) if frames is None else frames
        stream.height, stream.width = frames.shape[1:3]
        for stamp, picture in zip(stamps, frames, strict=True):
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
            frame.pts = int(stamp)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


@pytest.fixture(scope="module")
def irregular(tmp_path_factory):
    stamps = np.random.default_rng(0).integers(1, 4, 80).cumsum()
    return write_foreign_video(tmp_path_factory.mktemp("video") / "irregular.mp4", stamps)


@pytest.mark.parametrize(("codec", "height", "width"), [("h264", 32, 64), ("h264", 33, 65), ("av1", 64, 64)])
def test_writing_is_faithful_repeatable_and_silent(tmp_path, capfd, codec, height, width):
    frames = barcodes(range(11), height, width)
    first, second = (write_video(tmp_path / name, iter(frames), 30, codec) for name in ("a.mp4", "b.mp4"))
    decoded = pickle.loads(pickle.dumps(first)).read()
    assert decoded.shape == frames.shape
    assert codes(decoded) == list(range(11))
    np.testing.assert_allclose(decoded[:, -2].mean(axis=(0, 1)), (200, 60, 20), atol=5)
    assert first.path.read_bytes() == second.path.read_bytes()
    assert capfd.readouterr() == ("", "")
    with av.open(str(first.path)) as container:
        assert container.streams.video[0].codec_context.codec.canonical_name == codec
        times = [float(p.pts * p.time_base) for p in container.demux(video=0) if p.size]
    np.testing.assert_allclose(times, np.arange(11) / 30, atol=1e-6)


def test_h264_is_as_faithful_as_ffmpegs_own_conversion_and_a_slower_preset(tmp_path):
    rng = np.random.default_rng(0)
    scene = cv2.resize(
        rng.integers(256, size=(20, 40, 3), dtype=np.uint8), (320, 160), interpolation=cv2.INTER_CUBIC
    )
    for corners in rng.integers(160, size=(30, 2, 2)) * (2, 1):
        cv2.line(scene, *corners.tolist(), rng.integers(256, size=3).tolist(), 3)
    frames = np.array([scene[:120, shift : shift + 160] for shift in range(0, 60, 3)])
    slower = {"g": "2", "bf": "0", "crf": "20", "preset": "veryfast", "mbtree": "0"}
    theirs = write_foreign_video(tmp_path / "theirs.mp4", range(20), slower, frames)
    errors = [
        np.mean((video.read() - frames.astype(float)) ** 2)
        for video in (write_video(tmp_path / "ours.mp4", frames, 30), VideoFile(theirs, 20))
    ]
    assert errors[0] <= errors[1]


@settings(max_examples=40)
@given(start=st.integers(0, 50), indices=st.lists(st.integers(-30, 29), max_size=8))
def test_any_rows_of_a_shared_irregular_file_get_their_own_frames(irregular, start, indices):
    frames = VideoFile(irregular, 30, start).read(indices)
    assert frames.shape == (len(indices), 32, 64, 3)
    assert codes(frames) == [start + index % 30 for index in indices]


def test_a_late_frame_is_reached_without_decoding_the_early_ones(tmp_path):
    video = write_video(tmp_path / "a.mp4", barcodes(range(40)), 30)
    with av.open(str(video.path)) as container:
        packet = list(container.demux(video=0))[10]
    raw = bytearray(video.path.read_bytes())
    raw[packet.pos : packet.pos + packet.size] = b"\xff" * packet.size
    video.path.write_bytes(raw)
    assert codes(video.read([2, 37])) == [2, 37]
    with pytest.raises(BadInput, match=r"a\.mp4.*damaged"):
        video.read()


def test_an_episode_cannot_read_its_neighbours_frames(irregular):
    for video in (VideoFile(irregular, 5, 10), VideoArray(barcodes(range(5)))):
        with pytest.raises(IndexError):
            video.read([5])


@pytest.mark.parametrize("kept", [0, 0.1, 0.8, 0.999])
def test_a_truncated_file_is_named(tmp_path, irregular, kept):
    raw = irregular.read_bytes()
    (tmp_path / "cut.mp4").write_bytes(raw[: int(kept * len(raw))])
    with pytest.raises(BadInput, match=r"cut\.mp4.*truncated"):
        VideoFile(tmp_path / "cut.mp4", 80).read()


def test_a_failed_write_leaves_nothing(tmp_path):
    with pytest.raises(ValueError, match="frame 3"):
        write_video(tmp_path / "a.mp4", [*barcodes(range(3)), *barcodes([3], width=32)], 30)
    with pytest.raises(BadInput, match="Use h264"):
        write_video(tmp_path / "a.mp4", barcodes([0], height=16), 30, "av1")
    assert not list(tmp_path.iterdir())


def test_only_a_whole_regular_file_at_the_right_rate_is_copied(tmp_path):
    plain = write_foreign_video(tmp_path / "plain.mp4", range(20), {"bf": "0"})
    reordered = write_foreign_video(tmp_path / "reordered.mp4", range(20), {"bf": "3", "b_strategy": "0"})
    cases = [(plain, 20, 0, 30, True), (plain, 20, 0, 25, False), (plain, 15, 0, 30, False)]
    cases += [(plain, 15, 5, 30, False), (reordered, 20, 0, 30, False)]
    for path, length, start, fps, copied in cases:
        saved = save_video(tmp_path / "out.mp4", VideoFile(path, length, start), fps)
        header = read_header(saved.path)
        assert (saved.path.read_bytes() == path.read_bytes()) == copied
        assert (header.frames, header.fps, header.reordered) == (length, fps, False)
        assert codes(saved.frames()) == list(range(start, start + length))


@pytest.mark.skipif(not hasattr(os, "sched_getscheduler"), reason="needs Linux's scheduler")
def test_encoding_av1_leaves_this_process_its_usual_priority(tmp_path):
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    write_video(tmp_path / "a.mp4", np.zeros((2, 64, 64, 3), np.uint8), 10, "av1")
    assert os.sched_getscheduler(0) == os.SCHED_OTHER
