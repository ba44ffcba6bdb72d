"""Running one track with many materials at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldline.real2sim.materials.drive import PinTrajectory
from foldline.sim1.devices import Device, Method
from foldline.sim1.mpm.controls import Status
from foldline.sim1.mpm.solver import shared_solver
from foldline.sim1.objects.material import RopeMaterial
from foldline.sim1.objects.material_file import MaterialFile

WORLDS = 12


@dataclass(frozen=True, kw_only=True, eq=False)
class Replay:
    """What the simulator made of a track."""

    points: NDArray[np.float64]
    """[T, N, 3] m. If its world stopped, the free points stay where they were then."""
    stopped: str
    """Why, or empty."""
    dump: dict[str, NDArray[Any]]


def replay(
    drive: PinTrajectory,
    material_files: Sequence[MaterialFile],
    method: Method = "mpm",
    device: Device = "cpu",
) -> list[Replay]:
    """A replay for each material."""
    return [
        one
        for first in range(0, len(material_files), WORLDS)
        for one in _together(drive, material_files[first : first + WORLDS], method, device)
    ]


def _together(
    drive: PinTrajectory, material_files: Sequence[MaterialFile], method: Method, device: Device
) -> list[Replay]:
    solver, count = shared_solver(len(drive.start), WORLDS, device), len(material_files)
    for world, material_file in enumerate(material_files):
        start = drive.start.copy()
        if drive.surroundings.table:
            lowest = (
                material_file.material.diameter / 2
                if isinstance(material_file.material, RopeMaterial)
                else 1e-3
            )
            start[:, 2] = np.maximum(start[:, 2], lowest)
        solver.load(
            world,
            drive.body(material_file),
            start,
            drive.surroundings,
            velocities=drive.velocity,
            method=method,
        )

    used, wanted = np.arange(WORLDS) < count, set(drive.frames.tolist())
    frames = [solver.positions()[:count, : len(drive.start)]]
    for tick, duration in enumerate(np.diff(drive.ticks)):
        solver.set_pins(slice(count), drive.at(tick))
        solver.advance(duration * used)
        if tick + 1 in wanted:
            frames.append(solver.positions()[:count, : len(drive.start)])
    reading = np.zeros((len(drive.corners), len(drive.start)))
    np.add.at(reading, (np.arange(len(reading))[:, None], drive.corners), drive.weights)
    points = np.where(np.isnan(drive.known), reading @ np.stack(frames, axis=1) + drive.origin, drive.known)

    replays = []
    for world in range(count):
        stopped = "" if solver.status(world) is Status.RUNNING else solver.status(world).name.lower()
        replays.append(
            Replay(points=points[world], stopped=stopped, dump=solver.dump(world) if stopped else {})
        )
    return replays
