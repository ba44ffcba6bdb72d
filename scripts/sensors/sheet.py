"""A contact sheet of each camera fault."""

import time
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from foldline.jobs.attempts.render import shots
from foldline.jobs.attempts.simulate import run_attempts
from foldline.sim1.rigs import Rig
from foldline.sim1.sensors import CameraFaults, CameraSensor
from foldline.sim1.video import film
from scripts.check_tasks import job_for

_FRAMES = 12
_SHOWN = [
    {},
    {"latency": 0.3},
    {"exposure": -1.5},
    {"exposure": 1},
    {"white_balance": 0.8},
    {"tint": 0.4},
    {"defocus": 2},
    {"shutter": 0.033},
    {"noise": 12},
    {"jpeg_quality": 10},
    {"occlusion": 0.9},
    {"occlusion": 0.9, "occlusion_size": 0.4, "seed": 3},
]


def sheet(path: Path) -> None:
    """A wrist camera while the arm reaches. Also prints what each fault costs."""
    job = job_for(
        "fold_towel", "rig=so101", "look.fabric=checks", "cameras={left_wrist={height=240,width=320}}"
    )
    ((plan, _, rollout),), rig = run_attempts(job, [0]), Rig("so101")
    filmed = film(rig, plan.tabletop, plan.look, rollout, shots(job, rig), slice(20, None))
    frames, tiles = [frame for row in islice(filmed, _FRAMES) for frame in row.values()], []
    for faults in _SHOWN:
        camera, began = CameraSensor(CameraFaults.model_validate(faults), job.schema.fps), time.process_time()
        picture = [camera(frame) for frame in frames][-1].rgb
        title = ", ".join(f"{key} {value}" for key, value in faults.items() if key != "seed") or "none"
        print(f"{title}: {1000 * (time.process_time() - began) / _FRAMES:.1f} ms a frame")
        tiles.append(np.pad(picture, ((24, 0), (1, 1), (0, 0)), constant_values=255))
        cv2.putText(tiles[-1], title, (4, 17), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
    cv2.imwrite(
        str(path), np.vstack([np.hstack(tiles[n : n + 4]) for n in range(0, len(tiles), 4)])[..., ::-1]
    )
