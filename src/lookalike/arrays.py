"""The kinds of array that the whole package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]  # (height, width, 3) RGB
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Numbers = NDArray[np.intp]  # places in a sequence, such as the examples
Arrays = dict[str, NDArray[Any]]
