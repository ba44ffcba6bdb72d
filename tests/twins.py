"""A tiny recording of one arm that drags a towel, and the twin that is true of it."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from scipy.optimize import least_squares

from foldline.datasets import CameraFormat, Episode, Schema, VideoArray, write_lerobot
from foldline.datasets.identity import signature
from foldline.real2sim.joints.guess import own_columns
from foldline.real2sim.twin.record import Contact, EpisodeFit, Twin
from foldline.sim1.cameras import CameraSettings
from foldline.sim1.render import Camera, LookSettings, draw_look, look_at
from foldline.sim1.rigs import Rig, Setup
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.video import Shot, stills

FPS, ROWS, TOUCH, LAG = 10, 16, 5, 2
KEY, SIZE = "observation.images.top", CameraFormat(height=120, width=160)
EYE, TARGET, FOVY = (0.05, 0.25, 0.4), (0, -0.08, 0.02), 42
TOWEL = Tabletop(width=0.14, length=0.14, x=-0.04, y=-0.02, vertices=11)
LOOK = LookSettings(fabric="plain", fabric_colours="#2040c0", table="laminate", table_colours="#d8d0c0")


def reaching(rig, points, opening=0.0):
    """[N, 6] joints that put one SO-101's fingertips at each of `points`, pointing down."""
    rows, angles = [], np.array([0, 0, 0, 1.4])

    def joints(angles):
        return [*angles, -np.pi / 2, opening]

    def miss(angles, point):
        pinch = rig.hands(joints(angles))[0].pinch_in_world
        return [*(pinch[:3, 3] - point), 0.01 * (angles[1:].sum() - 1.4)]

    for point in points:
        angles = least_squares(miss, angles, args=(point,), xtol=1e-4).x
        rows.append(joints(angles))
    return np.array(rows)


@dataclass(frozen=True)
class Recording:
    """The towel is drawn where the hand would slide it, so no simulator had a part in the video."""

    rig: Rig
    episodes: list[Episode]
    """In the rig's joints."""
    fits: list[EpisodeFit]
    background: np.ndarray

    @classmethod
    def make(cls, count=2):
        rig, look = Rig("so101", Setup(arms=1)), draw_look(LOOK, np.random.default_rng(1))
        camera = Camera(height=SIZE.height, width=SIZE.width, fovy_deg=FOVY)
        shots, episodes, fits = {KEY: Shot(mount=None, camera=camera, pose=look_at(EYE, TARGET))}, [], []
        settings = CameraSettings(
            mount="overhead", eye=EYE, target=TARGET, fovy_deg=FOVY, background="empty.png"
        )
        for number in range(count):
            slid = np.outer(np.interp(range(ROWS), (TOUCH, 12), (0, 0.09 - 0.02 * number)), (1, 0, 0))
            height = np.outer(np.interp(range(ROWS), (0, TOUCH), (0.08, 0)), (0, 0, 1))
            state = reaching(rig, slid + height + np.array([0.02, -0.02 - 0.01 * number, 0.004])).astype(
                np.float32
            )
            late = [max(row - LAG, 0) for row in range(ROWS)]
            frames = stills(rig, TOWEL, look, [(state[n], TOWEL.positions() + slid[n]) for n in late], shots)
            video = VideoArray(np.array([frame[KEY].rgb for frame in frames]))
            time = np.arange(ROWS) / FPS
            episodes.append(
                Episode(
                    name=str(number), task="Slide.", time=time, state=state, action=state, videos={KEY: video}
                )
            )
            fits.append(
                EpisodeFit(
                    name=str(number),
                    signature=signature(in_columns(rig, episodes[-1])),
                    cameras={"top": settings},
                    lags={"top": LAG / FPS},
                    tabletop=TOWEL,
                    contacts=[Contact(arm=0, kind="press", first=TOUCH, last=ROWS - 1)],
                )
            )
        away = Rig("so101", Setup(arms=1, base={"x": 2, "y": 2, "yaw_deg": 0}))
        empty = next(stills(away, TOWEL, look, [(away.start, 0 * TOWEL.positions())], shots))[KEY].rgb
        return cls(rig, episodes, fits, empty)

    def write(self, folder: Path, recorded=None, **twin):
        """The dataset's path and the recipe's. `twin` replaces fields of its record."""
        names = tuple(column.column for column in own_columns(self.rig))
        schema = Schema(fps=FPS, robot_type=None, state_names=names, action_names=names, cameras={KEY: SIZE})
        write_lerobot(folder / "real", schema, [in_columns(self.rig, e) for e in recorded or self.episodes])
        (folder / "twin").mkdir()
        cv2.imwrite(str(folder / "twin/empty.png"), self.background[..., ::-1])
        written = {"cameras.top.eye": list(EYE)}
        record = Twin(**{"episodes": self.fits, "written": written} | twin)
        (folder / "twin/twin.json").write_text(record.model_dump_json())
        joints = "".join(
            f"[[reference.joints]]\ncolumn = '{c.column}'\njoint = '{c.joint}'\nscale = {c.scale}\n"
            for c in own_columns(self.rig)
        )
        (folder / "recipe.toml").write_text(
            "task = 'fold_towel'\nrig = 'so101'\nsetup.arms = 1\ncloth.vertices = 11\n"
            f"[cameras.top]\nmount = 'overhead'\neye = {json.dumps(EYE)}\ntarget = {json.dumps(TARGET)}\n"
            f"fovy_deg = {FOVY}\nbackground = 'twin/empty.png'\n[reference]\ntwin = 'twin'\n{joints}"
        )
        return folder / "real", folder / "recipe.toml"


def in_columns(rig, episode):
    scales = np.float32([column.scale for column in own_columns(rig)])
    return replace(episode, state=episode.state * scales, action=episode.action * scales)
