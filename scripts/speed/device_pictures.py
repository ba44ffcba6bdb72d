"""Draw a fixed scene on one device, to hold a GPU's pictures to the CPU's and to time them.

python -m scripts.speed.device_pictures cpu|cuda|vulkan|metal --out FILE.npz [--frames N]

It simulates nothing, and needs neither Ray nor torch.
"""

import argparse
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace

import cv2
import numpy as np

from foldline.sim1.clutter_layout import Instant
from foldline.sim1.fingers import Fingers, finger_sheet
from foldline.sim1.render import Camera, Frame, LookSettings, draw_look, look_at
from foldline.sim1.render.background import Background
from foldline.sim1.render.photos import Photo
from foldline.sim1.render.response import Response
from foldline.sim1.rigs import Rig
from foldline.sim1.runtime import start_taichi, stop_taichi
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.video import Shot, stills

LOOKS = {
    "fine": LookSettings(fabric=("print",), table=("wood",)),
    "fast": LookSettings(fabric=("checks",), quality="fast"),
    "extras": LookSettings(
        background=("room",), clutter=(4, 4), fabric_back=("plain",), fill_strength=(0.2, 0.2)
    ),
}
"""The first two have the benchmark job's cameras. `extras` has every kind of camera, and is not timed."""
KEPT = 3
"""Frames of each that are saved, from the first to the last."""
TOLERANCES = {
    "mean colour error, levels": 0.1,
    "share of pixels off by over 8 levels": 1e-3,
    "share of masks that differ": 1e-4,
    "share of depths off by over 0.1 mm": 1e-4,
}
"""For the worst picture. Rounding decides between faces that touch, and outlines are blended in another
order."""

_TOWEL = Tabletop(width=0.3, length=0.3)
_HOLDING = [0.26, -0.17, 0.73, 0, 0.68, 0, 0.3, -0.37, -0.09, 0.62, 0, 0.69, 0, 0.6]


def instants(rig: Rig, count: int) -> list[Instant]:
    """The arms reach in, while the towel is gathered a little and its near edge rolls over it."""
    made = []
    for share in np.linspace(0.1, 1, count):
        x, y, z = _TOWEL.positions().T
        radius, crease = 0.03 - 0.022 * share, y.min() + 0.13 * share
        along = np.maximum(crease - y, 0)
        turn = np.minimum(along / radius, np.pi)
        y = np.maximum(y, crease) - radius * np.sin(turn) + (along - radius * turn)
        vertices = np.column_stack([x * (1 - 0.03 * share), y, z + radius * (1 - np.cos(turn))])
        made.append((rig.start + share * (_HOLDING - rig.start), vertices))
    return made


def shots(name: str) -> dict[str, Shot]:
    camera, above = Camera(height=240, width=320, fovy_deg=58), look_at((0, -0.3, 0.75), (0, 0, 0))
    if name != "extras":
        wrists = {mount: Shot(mount=mount, camera=camera) for mount in ("left_wrist", "right_wrist")}
        return {"high": Shot(mount=None, camera=camera, pose=above), **wrists}
    small, low = replace(camera, height=121, width=163), look_at((0.2, -0.7, 0.25), (0, 0, 0.05))
    room = cv2.resize(np.random.default_rng(0).integers(80, 220, (6, 8, 3), np.uint8), (160, 120))
    sprites = np.full((2, 60, 80, 4), (40, 200, 90, 0), np.uint8)
    sprites[0, 35:, 25:40, 3] = sprites[1, 35:, 15:30, 3] = 255
    response = Response(gain=(1.1, 1, 0.9), saturation=0.8, vignette=0.3, blur=0.7)
    return {
        "response": Shot(mount=None, camera=replace(small, response=response), pose=low),
        "background": Shot(
            mount=None,
            camera=small,
            pose=above,
            background=Background(photo=_photo("room", room), camera=small, camera_in_world=above),
        ),
        "fingers": Shot(
            mount="left_wrist",
            camera=small,
            fingers=Fingers(
                photo=_photo("fingers", finger_sheet(list(sprites))),
                openings=(0, 1),
                camera=small,
                pose=np.eye(4),
            ),
        ),
        "distorted": Shot(mount="right_wrist", camera=replace(small, distortion=(-0.15,))),
        "supersampled": Shot(mount=None, camera=replace(small, supersample=2, distortion=(0.1,)), pose=low),
    }


def _photo(name: str, pixels: np.ndarray) -> Photo:
    return Photo(name, f"device_pictures {name}", cv2.imencode(".jpg", pixels[..., ::-1])[1].tobytes())


def draw(name: str, count: int) -> Iterator[dict[str, Frame]]:
    rig, look = Rig("aloha"), draw_look(LOOKS[name], np.random.default_rng(0))
    return stills(rig, _TOWEL, look, instants(rig, count), shots(name), ahead=count)


def run(count: int) -> dict[str, np.ndarray]:
    """On the running device: `LOOK.CAMERA.rgb`, `.mask` and `.depth`, and the seconds that it took.

    `LOOK.seconds` and `LOOK.cpu_seconds` are for a frame of all cameras, with its share of the set-up.
    """
    began, results = time.perf_counter(), {}
    next(draw("fine", 1))
    results["compile_seconds"] = np.array(time.perf_counter() - began)
    for name in LOOKS:
        frames = KEPT if name == "extras" else count
        rows, wall, cpu = np.linspace(0, frames - 1, KEPT).round(), time.perf_counter(), time.process_time()
        kept = [pictures for row, pictures in enumerate(draw(name, frames)) if row in rows]
        if name != "extras":
            results[f"{name}.seconds"] = np.array((time.perf_counter() - wall) / frames)
            results[f"{name}.cpu_seconds"] = np.array((time.process_time() - cpu) / frames)
        for key in kept[0]:
            for kind in ("rgb", "mask", "depth"):
                results[f"{name}.{key}.{kind}"] = np.array(
                    [getattr(pictures[key], kind) for pictures in kept]
                )
    return results


def off_cpu(
    results: Mapping[str, np.ndarray], cpu: Mapping[str, np.ndarray]
) -> dict[str, tuple[float, float]]:
    """By measure, how far `results` are from the CPU's of as many frames, and the most that they may be."""
    found: dict[str, tuple[float, float]] = {}
    for camera in (key.removesuffix(".rgb") for key in cpu if key.endswith(".rgb")):
        colour, mask, depth = (
            np.abs(results[f"{camera}.{kind}"].astype(float) - cpu[f"{camera}.{kind}"])
            for kind in ("rgb", "mask", "depth")
        )
        errors = colour.mean(axis=3), colour.max(axis=3) > 8, mask > 0, ~(depth <= 1e-4)
        for (what, limit), error in zip(TOLERANCES.items(), errors, strict=True):
            found[what] = max(found.get(what, (0, limit)), (float(error.mean(axis=(1, 2)).max()), limit))
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda", "vulkan", "metal"])
    parser.add_argument("--out", required=True)
    parser.add_argument("--frames", type=int, default=240, help="of each timed look")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    start_taichi(arguments.device)
    np.savez(arguments.out, **(made := run(arguments.frames)))
    print(*(f"{key} {value:.4f}" for key, value in made.items() if key.endswith("seconds")), sep=", ")
    stop_taichi()
