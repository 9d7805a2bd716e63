"""Names for array types, and the sigmoid. Shapes and units are given where the arrays are."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Image: TypeAlias = NDArray[Any]  # H×W×3 uint8, BGR


def sigmoid(logit: Array) -> Array:
    """SciPy's is slow to import."""
    return 0.5 + 0.5 * np.tanh(logit / 2)
