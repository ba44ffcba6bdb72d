"""What a mask says of each pixel."""

from enum import IntEnum


class Label(IntEnum):
    """The values of a mask."""

    BACKGROUND = 0
    TABLE = 1
    OBJECT = 2
    LEFT_ARM = 3
    RIGHT_ARM = 4
    PROP = 5
