"""Pairs of arms at a table: their kinematics, servos and shapes. Nothing here needs Taichi."""

from foldline.sim1.rigs.catalog import describe_rig, rig_names
from foldline.sim1.rigs.description import RigDescription, Setup
from foldline.sim1.rigs.rig import ARMS, Hand, Pose, Rig
from foldline.sim1.rigs.servos import Servos

__all__ = ["ARMS", "Hand", "Pose", "Rig", "RigDescription", "Servos", "Setup", "describe_rig", "rig_names"]
