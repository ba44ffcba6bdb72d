"""How soon `view` opens a large run, and how `teleop` keeps up. Run it on an idle machine.

python -m scripts.speed.viewer RUN

The run's attempts are repeated up to 1,000. Teleoperation is timed through the page's own socket, from a
gizmo's message to the first that moves an arm. That leaves out the browser's drawing, which needs a GPU.
"""

import argparse
import itertools
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import viser
import zstandard
from websockets.sync.client import ClientConnection, connect

from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.runs.plan import plan_attempt
from foldline.jobs.teleop.recordings import open_recordings
from foldline.jobs.teleop.session import TICK
from foldline.reporter import Reporter

_EPISODES, _TRIES = 1000, 10


@contextmanager
def connected(*arguments: object) -> Iterator[ClientConnection]:
    command = [sys.executable, "-m", "foldline", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            address = re.findall(r"http(://\S+)", process.stdout.readline())[0]
            with connect(
                f"ws{address}", subprotocols=[f"viser-v{viser.__version__}"], max_size=None, proxy=None
            ) as socket:
                yield socket
        finally:
            process.kill()


def received(socket: ClientConnection, patience: float) -> Iterator[dict[str, Any]]:
    """Viser's messages, until none has come for so many s."""
    with suppress(TimeoutError):
        while True:
            packet = socket.recv(patience)
            packed = packet[16 : 16 + int.from_bytes(packet[8:16], "little")]
            yield from msgspec.msgpack.decode(zstandard.decompress(packed))["messages"]


def send(socket: ClientConnection, kind: str, **fields: object) -> None:
    socket.send(msgspec.msgpack.encode({"type": kind, **fields}))


def opening(run: Path, scratch: Path) -> None:
    shutil.copy(run / "run.json", scratch)
    for number, attempt in zip(range(_EPISODES), itertools.cycle(sorted(run.glob("attempts/0*")))):
        shutil.copytree(attempt, scratch / f"attempts/{number:06d}", copy_function=os.symlink)
        for episode in run.glob(f"episodes/{attempt.name}-*"):
            shutil.copytree(
                episode, scratch / f"episodes/{number:06d}{episode.name[6:]}", copy_function=os.symlink
            )

    def once(folder: Path) -> float:
        began = time.monotonic()
        with connected("view", folder) as socket:
            next(one for one in received(socket, 30) if one["type"] == "GuiImageMessage")
            return time.monotonic() - began

    own, large = np.median([(once(run), once(scratch)) for _ in range(3)], axis=0)
    print(f"{_EPISODES} episodes: {large:.2f} s to its first picture, {large / own:.2f} times the run's")


def steering(task: str, scratch: Path) -> None:
    (recipe := scratch / f"{task}.toml").write_text(f'task = "{task}"\n')
    with connected("teleop", recipe, "--out", scratch / task) as socket:
        lens = {"fov": 1.0, "near": 0.01, "far": 10.0, "image_height": 480, "image_width": 640}
        pose = {"wxyz": (1, 0, 0, 0), "position": (0, 0, 1), "look_at": (0, 0, 0), "up_direction": (0, 1, 0)}
        send(socket, "ViewerCameraMessage", **lens, **pose)  # Viser hears no one who has no camera.
        first = list(received(socket, 2))
        hover = [m for m in first if m["type"] == "SetPositionMessage" and m["name"] == "/hand-0"][-1][
            "position"
        ]
        box = next(m for m in first if m.get("props", {}).get("label") == "Left hand closed")
        piece = next(m["name"] for m in first if m.get("name", "").startswith("/setting/object/"))

        def aim(place: np.ndarray) -> None:
            send(
                socket,
                "TransformControlsUpdateMessage",
                name="/hand-0",
                wxyz=(1, 0, 0, 0),
                position=place.tolist(),
            )

        def ticks() -> list[float]:
            return [time.monotonic() for one in received(socket, 0.6) if one.get("name") == piece]

        points = plan_attempt(
            open_recordings(read_recipe(recipe), str(scratch), Reporter()).job, 0
        ).tabletop.positions()
        corner = points[np.linalg.norm(points - hover, axis=1).argmin()]
        corner = corner + 0.02 * (points.mean(axis=0) - corner) / np.linalg.norm(points.mean(axis=0) - corner)
        corner = points[np.linalg.norm(points - corner, axis=1).argmin()]
        for height in (0.06, 0):
            aim(corner + np.array([0, 0, height]))
            ticks()
        send(socket, "GuiUpdateMessage", uuid=box["uuid"], updates={"value": True})
        assert any("Holding: left" in str(one) for one in received(socket, 20)), "The hand missed the object."
        ticks()
        waits, rates = [], []
        for number in range(_TRIES):
            began = time.monotonic()
            aim(corner + np.array([0.1, 0, 0.15] if number % 2 else [0, 0.05, 0.06]))
            next(one for one in received(socket, 5) if one.get("name", "").startswith("/setting/link-"))
            waits.append(1000 * (time.monotonic() - began))
            times = ticks()[:20]
            rates.append(TICK * (len(times) - 1) / (times[-1] - times[0]))
    print(
        f"{task}, carried: {np.median(rates):.2f} times real time (least {min(rates):.2f}), and "
        f"{np.median(waits):.0f} ms from input to state (most {max(waits):.0f})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    run = parser.parse_args().run.resolve()
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        opening(run, Path(one))
        for task in ("fold_towel", "straighten_rope"):
            steering(task, Path(other))


if __name__ == "__main__":
    main()
