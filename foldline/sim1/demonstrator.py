"""Running a demonstrator in closed loop: its poses become joint targets, and it sees what they did."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from foldline.errors import BadInput
from foldline.settings import draw
from foldline.sim1.arrays import Floats
from foldline.sim1.disturbance import Disturbance
from foldline.sim1.filters import Commands
from foldline.sim1.motion.ik import solve_joints
from foldline.sim1.motion.path import pressed, undershot
from foldline.sim1.motion.poses import GAP, POSITION, poses_of
from foldline.sim1.motion.settings import MotionSettings
from foldline.sim1.motion.situation import Demonstrator, Situation
from foldline.sim1.rigs import Rig
from foldline.sim1.rollout import Rollout
from foldline.sim1.sensors.joints import through_backlash
from foldline.sim1.simulator import Course, Simulator
from foldline.sim1.tabletop import Tabletop

LONGEST = 600.0  # s. A script that has not ended by then never will.
_BRISK = 0.9  # Of a joint's top speed
# An elbow that comes out of full stretch needs about this much. More is a flip of a joint, and is rejected.
_MOST_SLOWING = 3.0
_EASING = 0.2  # s
_STOPPING = 0.1  # m/s from which a hand can pause without a jolt

_Part = tuple[Floats, Floats, Floats]  # Poses, joint targets and misses


def draw_start(rig: Rig, around: Floats, motion: MotionSettings, rng: np.random.Generator) -> Floats:
    """[J] joint values near `around`."""
    spread = np.radians(draw(rng, motion.start_spread_deg)) * rng.uniform(-1, 1, len(rig.joints))
    spread[list(rig.grippers)] = 0
    return rig.from_qpos(np.clip(rig.to_qpos(around + spread), *rig.model.jnt_range.T))


def _slowed(rig: Rig, before: _Part, part: _Part, fps: float) -> _Part:
    """Slow both arms down together around any moment when a joint is near its top speed."""
    poses, joints, misses = (np.concatenate([a[-1:], b]) for a, b in zip(before, part, strict=True))
    hurry = (np.abs(np.diff(joints, axis=0)) * fps / rig.most_speed).max(axis=1) / _BRISK
    if hurry.max() <= 1:
        return part
    width = 2 * round(_EASING * fps) + 1
    clock = np.append(
        0, uniform_filter1d(maximum_filter1d(hurry.clip(1, _MOST_SLOWING), width), width).cumsum()
    )
    frames = np.linspace(0, clock[-1], int(np.ceil(clock[-1])) + 1)[1:]
    poses, joints, misses = (make_interp_spline(clock, each, 1)(frames) for each in (poses, joints, misses))
    return poses, joints, misses


def _waiting(part: _Part, delay: float, fps: float) -> _Part:
    """If the hands stop, wait until a delayed arm has too, so that the demonstrator sees what it did."""
    speeds = np.linalg.norm(np.diff(part[0][-2:, :, POSITION], axis=0), axis=2) * fps
    frames = int(np.ceil(delay * fps)) if (speeds < _STOPPING).all() else 0
    poses, joints, misses = (np.concatenate([each, np.repeat(each[-1:], frames, axis=0)]) for each in part)
    return poses, joints, misses


def _leading(rig: Rig, joints: Floats, backlash: tuple[float, ...]) -> Floats:
    """Joint targets [T, J] that lead by half the backlash, as those of someone who steers by eye do.

    The lead builds up over the backlash's own width, so that a turn is no jump.
    """
    if not backlash:
        return joints
    return np.asarray(np.clip(2 * joints - through_backlash(joints, joints[0], backlash), *rig.limits))


def demonstrating(
    demonstrator: Demonstrator,
    simulator: Simulator,
    tabletop: Tabletop,
    start: Floats,
    motion: MotionSettings,
    fps: float,
    rng: np.random.Generator,
    as_exported: Callable[[Floats], Floats] = lambda actions: actions,
) -> Course[tuple[Rollout, Commands]]:
    """One attempt. `as_exported` rounds actions [T, J] as the dataset will, so that they replay alike."""
    rig, home = simulator.rig, poses_of(simulator.rig, [start])[0]
    yield from simulator.resetting(tabletop, start)

    def disturb(disturbance: Disturbance) -> None:
        if disturbance.kind == "nudged_hand":
            pushed, joints = now.poses.copy(), parts[-1][1][-1]
            pushed[disturbance.arm, POSITION] += disturbance.shift
            change = solve_joints(rig, joints, pushed[None], fps)[0][0] - joints
            disturbance = disturbance.model_copy(update={"joints": tuple(change.round(5).tolist())})
        simulator.disturb(disturbance)

    now = Situation(
        disturb=disturb,
        tabletop=tabletop,
        motion=motion,
        fps=fps,
        rng=rng,
        hands=rig.hands(start),
        home=home,
        duration=draw(rng, motion.duration),
        poses=home,
        vertices=simulator.vertices.astype(np.float64),
        held=simulator.held,
    )
    parts = [(home[None], start[None], np.zeros((1, len(home))))]

    postures: list[Floats] = []

    def sent() -> Floats:
        return _leading(rig, np.concatenate([part[1] for part in parts]), simulator.sensors.backlash)

    def actions() -> Iterator[Floats]:
        for given in map(np.asarray, demonstrator(now)):
            widths = [(len(home), home.shape[1] + more) for more in (0, len(start) // len(home))]
            if given.shape[1:] not in widths or not len(given) or not np.isfinite(given).all():
                raise BadInput("A task's script must yield finite poses, as Bout(now)...poses() gives them.")
            if any(motion.undershoot):
                shut = max(tabletop.closed_gaps, default=0)
                given = undershot(given, simulator.holding, draw(rng, motion.undershoot), fps, shut)
            poses, posture = given[..., : GAP + 1], given[..., GAP + 1 :].reshape(len(given), -1)
            sent_to = pressed(poses, motion.press_depth, now.hands[0].radius, fps)
            postures.append(np.vstack([postures[-1][-1:] if postures else posture[:1], posture]))
            guide = postures[-1] if posture.size else None
            parts.append((sent_to, *solve_joints(rig, parts[-1][1][-1], sent_to, fps, guide)))
            parts[-1] = _waiting(
                _slowed(rig, parts[-2], parts[-1], fps), simulator.sensors.command_delay, fps
            )
            yield as_exported(sent()[-len(parts[-1][1]) :])
            now.poses, now.vertices, now.held = (
                poses[-1],
                simulator.vertices.astype(np.float64),
                simulator.held,
            )
            if simulator.crossings or sum(len(part[0]) for part in parts) > LONGEST * fps:
                return
        if len(parts) == 1:
            raise BadInput("A task's script must yield at least once.")

    rollout = yield from simulator.performing(actions(), fps)
    poses, _, misses = (np.concatenate(each) for each in zip(*parts, strict=True))
    return rollout, Commands(poses=poses, joints=sent(), misses=misses, fps=fps)
