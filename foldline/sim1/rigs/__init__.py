"""One arm or two at a table: their kinematics, servos and shapes. Nothing here needs Taichi."""

from foldline.sim1.rigs.catalog import describe_rig, published_meshes_at_hand, rig_names
from foldline.sim1.rigs.description import Base, RigDescription, Setup
from foldline.sim1.rigs.rig import Hand, Pose, Rig
from foldline.sim1.rigs.servos import Servos

__all__ = [
    "Base",
    "Hand",
    "Pose",
    "Rig",
    "RigDescription",
    "Servos",
    "Setup",
    "describe_rig",
    "published_meshes_at_hand",
    "rig_names",
]
