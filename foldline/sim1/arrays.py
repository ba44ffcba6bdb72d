"""The array type that most of the simulator's functions take and give."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
