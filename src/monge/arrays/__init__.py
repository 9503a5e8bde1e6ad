"""The boundary: lists, arrays and tensors in and out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Indices = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
