"""Honest changes to a clip: nothing in it moves."""

from collections.abc import Callable, Iterator

import av
import cv2
import numpy as np
from numpy.random import Generator

from scripts.gate.painting import cabled, soft_shadows, textured
from scripts.gate.takes import Take, Video

_MAPS = (cv2.COLORMAP_VIRIDIS, cv2.COLORMAP_INFERNO, cv2.COLORMAP_BONE, cv2.COLORMAP_TURBO)


def honest(take: Take, rng: Generator) -> Iterator[tuple[str, Video]]:
    """Each kind of recolouring, by name."""
    plain = take.render.rgb
    yield "colour map", colour_map(plain, rng)
    yield "gamma", gamma(plain, rng)
    yield "each surface recoloured", by_surface(plain, take.render.mask, rng)
    yield "blur, noise, compression", degraded(plain, rng)
    yield "another look", take.repainted
    yield "another look, degraded", degraded(take.repainted, rng)
    yield "soft shadows", soft_shadows(take, rng)
    yield "texture, shading, sharpening", textured(take, rng)
    yield "cables and mounts", cabled(take, rng)


def _every_pixel(video: Video, change: Callable[[Video], Video]) -> Video:
    return change(video.reshape(-1, *video.shape[2:])).reshape(video.shape)


def colour_map(video: Video, rng: Generator) -> Video:
    """Brightness in false colours, or else the channels swapped and inverted."""
    if rng.random() < 0.5:
        colours = _MAPS[rng.integers(len(_MAPS))]
        return _every_pixel(
            video, lambda rgb: cv2.applyColorMap(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), colours)
        )
    return _every_pixel(video, lambda rgb: 255 - cv2.transform(rgb, np.eye(3)[rng.permutation(3)]))


def gamma(video: Video, rng: Generator) -> Video:
    """From 0.5 to 2, with a colour cast."""
    powers = 2 ** (rng.uniform(-1, 1) + rng.uniform(-0.2, 0.2, 3))
    table = np.round(255 * np.linspace(0, 1, 256)[:, None, None] ** powers).astype(np.uint8)
    return _every_pixel(video, lambda rgb: cv2.LUT(rgb, table))


def by_surface(video: Video, mask: Video, rng: Generator) -> Video:
    """Each label takes a random colour, and keeps its shading and pattern."""
    table = rng.integers(30, 256, (256, 1, 3), dtype=np.uint8)
    tint = cv2.applyColorMap(mask.reshape(-1, mask.shape[2]), table)

    def tinted(rgb: Video) -> Video:
        grey = cv2.convertScaleAbs(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), alpha=0.8, beta=50)
        return cv2.multiply(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB), tint, scale=1 / 255)

    return _every_pixel(video, tinted)


def degraded(video: Video, rng: Generator) -> Video:
    """Blurred by 0.15 to 0.45% of the width, with 2 to 8 levels of noise, through H.264 at CRF 23 to 32."""
    _, height, width, _ = video.shape
    sigma = width * rng.uniform(0.0015, 0.0045)
    grain = np.round(rng.normal(0, rng.uniform(2, 8), (2 * height, 2 * width, 3))).astype(np.int16)
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.framerate = width, height, "yuv420p", 30
    encoder.thread_count = decoder.thread_count = 1
    encoder.options = {"crf": str(rng.integers(23, 33)), "preset": "ultrafast", "g": "12"}
    packets = []
    for number, frame in enumerate(video):
        y, x = rng.integers((height, width))
        noise = grain[y : y + height, x : x + width]
        noisy = cv2.add(cv2.GaussianBlur(frame, (0, 0), sigma), noise, dtype=cv2.CV_8U)
        picture = av.VideoFrame.from_ndarray(cv2.cvtColor(noisy, cv2.COLOR_RGB2YUV_I420), "yuv420p")
        picture.pts = number
        packets += encoder.encode(picture)
    pictures = (p for packet in (*packets, *encoder.encode(None), None) for p in decoder.decode(packet))
    return np.stack([cv2.cvtColor(picture.to_ndarray(), cv2.COLOR_YUV2RGB_I420) for picture in pictures])
