"""Names for the array types that signatures use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Float32 = NDArray[np.float32]
Float64 = NDArray[np.float64]
Bools = NDArray[np.bool_]

GridShape = tuple[int, int, int]  # Depth, rows and columns. A picture has a depth of 1.
Window = tuple[slice, slice]  # Rows and columns.
