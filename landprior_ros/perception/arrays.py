"""Names for array types. Shapes and units are given where the arrays are."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Image = NDArray[Any]  # H×W×3 uint8, BGR
