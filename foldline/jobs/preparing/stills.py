"""The simulated scene as each camera sees it, at the joints of chosen real frames."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from foldline.datasets import Episode
from foldline.datasets.video.decoding import is_black
from foldline.jobs.generating.plan import Plan, plan_attempt
from foldline.jobs.job import Job
from foldline.jobs.preparing.contact_sheet import Row
from foldline.jobs.preparing.recorded import Moment, Recorded
from foldline.sim1.filming import Shot, stills
from foldline.sim1.render.camera import NEAR
from foldline.sim1.render.viewpoint import FixedJitter, WristJitter
from foldline.sim1.rigs import Rig
from foldline.sim1.rigs.landmarks import landmarks

_EPISODES = 2
_SHARES = (0.2, 0.45, 0.7)  # Of the way through an episode


def usual_moments(recorded: Recorded, key: str) -> list[Moment]:
    """A few frames from each of a few episodes: ones in which camera `key` shows something, if any does."""

    def frames(episode: Episode) -> list[int]:
        return sorted({int(share * len(episode)) for share in _SHARES})

    episodes = [episode for episode in recorded.episodes.values() if len(episode)]
    filmed, lit = [episode for episode in episodes if key in episode.videos], []
    for episode in filmed:
        if not is_black(episode.videos[key].read(frames(episode))):
            lit.append(episode)
        if len(lit) == _EPISODES:
            break
    return [
        recorded.moment(episode.name, frame, "The reference")
        for episode in (lit or filmed or episodes)[:_EPISODES]
        for frame in frames(episode)
    ]


def middle_plan(job: Job) -> Plan:
    """The first attempt's plan, with the object in the middle of the scene's ranges and no camera jitter."""
    middles = {
        name: (sum(value) / 2,) * 2
        for name, value in job.recipe.scene
        if isinstance(value, tuple) and len(value) == 2 and all(isinstance(end, int | float) for end in value)
    }
    look = job.recipe.look.model_copy(update={"fixed_cameras": FixedJitter(), "wrist_cameras": WristJitter()})
    recipe = job.recipe.model_copy(
        update={"scene": job.recipe.scene.model_copy(update=middles), "look": look}
    )
    return plan_attempt(replace(job, recipe=recipe), 0)


def draw_rows(plan: Plan, rig: Rig, key: str, shot: Shot, moments: Sequence[Moment]) -> list[Row]:
    """A row for each moment, or with none, one of the rig at its start. Real frames come all or none."""
    joints: list[NDArray[np.floating]] = [moment.joints for moment in moments] or [rig.start]
    captions = [f"episode {m.episode.name}, frame {m.frame}" for m in moments] or ["the arms at their start"]
    filmed = bool(moments) and all(key in moment.episode.videos for moment in moments)
    reals = [m.episode.videos[key].read([m.frame])[0] for m in moments] if filmed else [None] * len(joints)
    vertices = plan.tabletop.positions()
    drawn = stills(rig, plan.tabletop, plan.look, ((values, vertices) for values in joints), {key: shot})
    taken = shot.varied(plan.look, key)
    return [
        Row(caption=caption, simulated=frames[key], real=real, landmarks=_fingers(rig, taken, values))
        for caption, frames, real, values in zip(captions, drawn, reals, joints, strict=True)
    ]


def _fingers(rig: Rig, shot: Shot, joints: NDArray[np.floating]) -> dict[str, tuple[float, float]]:
    """The pixel of each finger's end that is within the picture, so that its name can be learnt."""
    pose, found = shot.camera_in_world(rig.pose(joints)), {}
    for name, point in landmarks(rig, joints).items():
        u, v, depth = shot.camera.project(pose, point).tolist()
        within = depth > NEAR and 0 <= u < shot.camera.width and 0 <= v < shot.camera.height
        if within and not name.endswith("fingertips"):
            found[name] = u, v
    return found
