"""Draw docs/images/tasks.jpg: a strip of each task's first accepted attempt, or else of its last.

python -m scripts.draw_tasks
"""

import cv2
import numpy as np

from foldline.jobs.attempts.simulate import run_attempts
from foldline.sim1.render import Camera
from foldline.sim1.rigs import Rig
from foldline.sim1.tasks import task_names
from foldline.sim1.video import Shot, film
from scripts.check_tasks import job_for
from scripts.draw_pictures import IMAGES, labelled

MOST_ATTEMPTS = 10
FIELDS_DEG = {"flatten_towel": 40, "fold_shirt": 32}


def strip(task: str) -> np.ndarray:
    """The start, four moments while it is held, and the end."""
    job = job_for(task, "look.table=laminate", "look.table_colours=#d8d4cc", "look.fabric_colours=#c03828")
    for index in range(MOST_ATTEMPTS):
        ((plan, rejected, rollout),) = run_attempts(job, [index])
        if not rejected:
            break
    held = np.flatnonzero(rollout.holding.any(axis=1))
    rows = [0, *held[(np.array([0.12, 0.38, 0.65, 0.88]) * len(held)).astype(int)], -1]
    camera = Camera(height=160, width=200, fovy_deg=FIELDS_DEG.get(task, 28), supersample=2)
    frames = film(
        Rig("aloha"), plan.tabletop, plan.look, rollout, {"top": Shot(mount="overhead", camera=camera)}, rows
    )
    return labelled([frame["top"].rgb for frame in frames], f"{task}, {rejected or 'simulated'}")


if __name__ == "__main__":
    picture = np.vstack([strip(task) for task in task_names()])
    cv2.imwrite(str(IMAGES / "tasks.jpg"), picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 88])
