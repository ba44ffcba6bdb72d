"""Tracks for checking calibration: simulated from a known material, or made from the hanging cloth."""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.spatial.transform import Rotation, Slerp

from foldline.datasets import Track
from foldline.sim1.mpm.controls import Pins
from foldline.sim1.objects.body import Body, Rope
from foldline.sim1.objects.material import Fabric, RopeMaterial
from scripts.physics.bench import TICK, Bench, square

KNOWN = {
    "rope": RopeMaterial(bending=4e-4, twist=3e-4, table_friction=0.32),
    "cloth": Fabric(bending=6e-5, table_friction=0.32),
}


def simulated(bench: Bench, kind: str, seed: int, noise: float = 0.002, seconds: float = 3.0) -> Track:
    """One end or edge is lifted, dragged and shaken over a table. The mesh is finer than a replay's."""
    rng = np.random.default_rng(seed)
    body: Body
    if kind == "rope":
        body = Rope.even(0.8, 40, KNOWN[kind])
        x, markers, held = np.outer(body.arc, (1, 0, 0)) + np.array([0, 0, 0.004]), np.arange(0, 41, 2), [0]
        reach = np.array([0.25, 0.25, 0.3])
    else:
        body = square(0.3, 21, KNOWN[kind])
        x, markers, held = (
            body.mesh.laid_flat((0, 0), 0, 1e-3),
            np.arange(441).reshape(21, 21)[::4, ::4].ravel(),
            [0, 20],
        )
        reach = np.array([0.1, 0.15, 0.2])
    knots = np.linspace(0, seconds, round(seconds / 0.5) + 1)
    stops = reach * rng.uniform((-1, -1, 0.1), 1, (len(knots), 3)) * (knots > 0)[:, None]
    time = np.arange(0, seconds, TICK)
    path = CubicSpline(knots, stops, bc_type="clamped")(time).clip((-9, -9, 0))[:, None] + x[held]

    bench.load(body, x)
    frames = [x]
    for now, later in pairwise(path):
        bench.solver.set_pins(0, Pins.on_vertices(held, now, (later - now) / TICK))
        frames.append(bench.wait(TICK))
    points = np.array(frames)[:, markers] + rng.normal(0, noise, (len(time), len(markers), 3))
    carried = np.tile(np.isin(markers, held), (len(time), 1))
    return Track(
        name=f"{kind} {seed}",
        time=time,
        points=points,
        held=carried,
        rest=body.rest[markers],
        table_height=0.0,
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Take:
    """One swing of the hanging cloth, with the camera's lag taken out."""

    name: str
    time: np.ndarray
    mesh: np.ndarray
    """[T, 64, 3] m, as measured."""
    tool: np.ndarray
    turn: Rotation

    @property
    def fits(self) -> bool:
        """Repeats 1 to 5 are for fitting, and 6 to 10 for scoring."""
        return int(self.name.rpartition("rep")[2]) <= 5

    @property
    def in_tool(self) -> np.ndarray:
        return np.einsum("tji,tnj->tni", self.turn.as_matrix(), self.mesh - self.tool[:, None])

    def carried(self, in_tool: np.ndarray) -> np.ndarray:
        """[T, N, 3] for points [N, 3] that follow the tool rigidly."""
        return np.einsum("tij,nj->tni", self.turn.as_matrix(), in_tool) + self.tool[:, None]


def takes(folder: Path) -> list[Take]:
    """Every take that `index.csv` lists."""
    found = []
    with (folder / "index.csv").open() as file:
        for row in csv.DictReader(file):
            with np.load(folder / f"{row['name']}.npz") as take:
                time, (tool_time, once) = (
                    take["t"] - float(row["lag"]),
                    np.unique(take["tcp_t"], return_index=True),
                )
                kept = (time >= tool_time[0]) & (time <= tool_time[-1]) & (np.diff(time, prepend=-np.inf) > 0)
                found.append(
                    Take(
                        name=row["name"],
                        time=time[kept],
                        mesh=take["mesh"][kept].reshape(-1, 64, 3).astype(float),
                        tool=CubicSpline(tool_time, take["tcp_pos"][once])(time[kept]),
                        turn=Slerp(tool_time, Rotation.from_quat(take["tcp_quat_xyzw"][once]))(time[kept]),
                    )
                )
    return found


def hanging_tracks(all_takes: list[Take]) -> list[Track]:
    """The top corners follow the tool, from where the fitting takes have them in its frame.

    The nodes' rest places are from there too. The camera's mesh stops short of the cloth's lower edge.
    """
    usual = np.nanmedian(np.concatenate([take.in_tool for take in all_takes if take.fits]), axis=0)
    grid, corners = usual.reshape(8, 8, 3), usual[[0, 7]]
    across, down = (np.linalg.norm(np.diff(grid.mean(axis=k), axis=0), axis=1).cumsum() for k in (0, 1))
    rest = np.stack(np.meshgrid(np.append(0, across), np.append(0, down)), axis=-1).reshape(-1, 2)
    tracks = []
    for take in all_takes:
        points, held = take.mesh.copy(), np.zeros(take.mesh.shape[:2], bool)
        points[:, [0, 7]], held[:, [0, 7]] = take.carried(corners), True
        tracks.append(Track(name=take.name, time=take.time, points=points, held=held, rest=rest))
    return tracks


def learnt_response(all_takes: list[Take]) -> Callable[[Take], np.ndarray]:
    """What a take's mesh is by ridge regression on the tool's last 2 s, from the fitting takes.

    It has 64 x 3 free responses, which also take up the depth camera's distortions. No cloth model has those.
    """

    def history(take: Take) -> np.ndarray:
        path, turned = CubicSpline(take.time, take.tool), take.turn.as_matrix()
        past = [
            path((take.time - lag).clip(*take.time[[0, -1]])) - take.tool for lag in np.arange(-0.4, 2, 0.1)
        ]
        in_tool = np.einsum("tji,ltj->tli", turned, past).reshape(len(take.time), -1)
        return np.column_stack([in_tool, turned[:, 2], np.ones(len(in_tool))])

    fitting = [take for take in all_takes if take.fits]
    x, y = np.vstack([history(take) for take in fitting]), np.vstack([take.in_tool for take in fitting])
    y = np.where(np.isnan(y), np.nanmean(y, axis=0), y).reshape(len(y), -1)
    weights = np.linalg.solve(x.T @ x + 1e-2 * np.eye(x.shape[1]), x.T @ y)

    def predict(take: Take) -> np.ndarray:
        in_tool = (history(take) @ weights).reshape(-1, 64, 3)
        return np.einsum("tij,tnj->tni", take.turn.as_matrix(), in_tool) + take.tool[:, None]

    return predict
