"""Why a world stopped."""

import enum


class Status(enum.IntEnum):
    """A stopped world keeps its last state, and the others go on."""

    RUNNING = 0
    UNSTABLE = 1
    """A vertex went too fast, or its velocity was not a number."""
    FELL = 2
    """The whole object is below the workspace."""
    TANGLED = 3
    """More parts of it are in contact than there is room to list."""
    LEFT = 4
    """The whole object is beside or above the workspace."""
    OUTGREW = 5
    """It spans more of the grid than there is room for."""
