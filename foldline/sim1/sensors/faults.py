"""The faults that one attempt draws from `[sensors]`."""

import math
import zlib
from collections.abc import Callable, Collection

import mujoco
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from foldline.errors import BadInput, unknown_name
from foldline.settings import Settings, draw
from foldline.sim1.rigs import Rig
from foldline.sim1.sensors.settings import CameraSensorSettings, SensorSettings, TrackerSettings

_SLIDE_TURN_DEG = 90.0  # Of the servo that opens a sliding gripper, which the rig's model leaves out


class CameraFaults(Settings):
    """One camera in one episode, in the units of `CameraSensorSettings`. The defaults are a perfect one."""

    latency: float = 0.0
    dropped: float = 0.0
    exposure: float = 0.0
    white_balance: float = 0.0
    tint: float = 0.0
    defocus: float = 0.0
    shutter: float = 0.0
    noise: float = 0.0
    jpeg_quality: float | None = None
    occlusion: float = 0.0
    occlusion_size: float = 0.15
    contrast: float = 0.0
    seed: int = 0
    """Of what happens from frame to frame."""


class TrackerFaults(Settings):
    """The keypoint tracker in one episode, in the units of `TrackerSettings`."""

    noise: float = 0.0
    lost: float = 0.0
    latency: float = 0.0
    seed: int = 0


class Sensors(Settings):
    """One episode's faults. The defaults are none. A joint's are [J] in the rig's units, or empty."""

    command_delay: float = 0.0
    """s."""
    hand_guided: bool = False
    backlash: tuple[float, ...] = ()
    encoder_step: tuple[float, ...] = ()
    encoder_noise: tuple[float, ...] = ()
    encoder_offset: tuple[float, ...] = ()
    seed: int = 0
    """Of the encoders' noise."""
    cameras: dict[str, CameraFaults] = Field(default_factory=dict)
    """By name. A perfect camera is left out."""
    keypoints: TrackerFaults | None = None


def per_degree(rig: Rig) -> NDArray[np.float64]:
    """[J] how far each joint's value moves when its servo turns by a degree."""
    units = np.full(len(rig.joints), np.radians(1))
    jaw = rig.model.joint(f"{rig.arms[0]}_{rig.description.gripper_joints[0]}")
    turns = jaw.type[0] == mujoco.mjtJoint.mjJNT_HINGE
    units[list(rig.grippers)] = 1 / (np.degrees(np.ptp(jaw.range)) if turns else _SLIDE_TURN_DEG)
    return units


def check_cameras(settings: SensorSettings, cameras: Collection[str]) -> None:
    """Refuse faults for a camera that the job does not have."""
    for name in settings.cameras:
        if name not in cameras:
            raise BadInput(f"[sensors.cameras]: {unknown_name('camera', name, cameras)}")


def draw_sensors(
    settings: SensorSettings, rig: Callable[[], Rig], cameras: Collection[str], rng: np.random.Generator
) -> Sensors:
    """One episode's faults. No value depends on another key or camera. `rig` is built only if needed."""
    check_cameras(settings, cameras)
    joints_seed, cameras_seed = (int(seed) for seed in rng.integers(2**62, size=2))
    delay, step, noise = (
        draw(rng, bounds)
        for bounds in (settings.command_delay, settings.encoder_step_deg, settings.encoder_noise_deg)
    )
    units = per_degree(rig()) if step or noise or settings.backlash_deg[1] else np.zeros(0)
    backlash = np.array([draw(rng, settings.backlash_deg) for _ in units])
    offsets = (
        _draw_offsets(settings.encoder_offset_deg, rig(), rng) if any(settings.encoder_offset_deg) else ()
    )

    def each_joint(degrees: float | NDArray[np.float64]) -> tuple[float, ...]:
        return tuple((degrees * units).tolist()) if np.any(degrees) else ()

    drawn = {name: _draw_camera(settings.of_camera(name), name, cameras_seed) for name in cameras}
    return Sensors(
        command_delay=delay,
        hand_guided=settings.hand_guided,
        backlash=each_joint(backlash),
        encoder_step=each_joint(step),
        encoder_noise=each_joint(noise),
        encoder_offset=offsets,
        seed=joints_seed if noise else 0,
        cameras={name: faults for name, faults in drawn.items() if faults},
        keypoints=_draw_tracker(settings.keypoints, joints_seed),
    )


def _draw_offsets(bounds: tuple[float, float], rig: Rig, rng: np.random.Generator) -> tuple[float, ...]:
    return tuple(
        0.0 if joint in rig.grippers else math.radians(draw(rng, bounds)) for joint in range(len(rig.joints))
    )


def _draw_tracker(settings: TrackerSettings, seed: int) -> TrackerFaults | None:
    rng = np.random.default_rng([seed, 1])
    values = {key: draw(rng, bounds) for key, bounds in settings}
    return TrackerFaults(**values, seed=int(rng.integers(2**62))) if any(values.values()) else None


def _draw_camera(settings: CameraSensorSettings, name: str, seed: int) -> CameraFaults | None:
    rng = np.random.default_rng([seed, zlib.crc32(name.encode(errors="replace"))])
    own_seed = int(rng.integers(2**62))
    values = {key: (draw(rng, bounds or (0, 0)), bounds) for key, bounds in settings}
    faults = CameraFaults.model_validate({key: value for key, (value, bounds) in values.items() if bounds})
    perfect = faults == CameraFaults(occlusion_size=faults.occlusion_size)
    return None if perfect else faults.model_copy(update={"seed": own_seed})
