"""What reading a dataset's joints needs to know of the arm that recorded them."""

from dataclasses import dataclass

_SO_JOINTS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll")


@dataclass(frozen=True, kw_only=True)
class ArmModel:
    """One of a rig's two arms."""

    joints: tuple[str, ...]
    """From the base outwards, without the gripper."""
    limits: tuple[tuple[float, float], ...]
    """rad, for each of `joints`."""
    finger_travel: float
    """From closed to open: m if the fingers slide, and rad if they turn."""
    fingers_slide: bool
    widest_gap: float
    """m between the open fingertips."""
    usual_open: float
    """The open gripper's value in this rig's usual recordings."""

    @property
    def is_so_arm(self) -> bool:
        """Whether it is an SO-100 or SO-101, whose conventions LeRobot has changed twice."""
        return self.joints == _SO_JOINTS
