"""Sensors and actuators as imperfect as real ones. Each model takes one frame at a time.

Nothing here needs Taichi or Ray. `real2sim.sensors` measures the same faults in a recording.
"""

from foldline.sim1.sensors.camera import CameraSensor
from foldline.sim1.sensors.faults import CameraFaults, Sensors, draw_sensors
from foldline.sim1.sensors.joints import Encoders
from foldline.sim1.sensors.settings import CameraSensorSettings, SensorSettings

__all__ = [
    "CameraFaults",
    "CameraSensor",
    "CameraSensorSettings",
    "Encoders",
    "SensorSettings",
    "Sensors",
    "draw_sensors",
]
