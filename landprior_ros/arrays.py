"""Names for array types. Shapes and units are given where the arrays are."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Image: TypeAlias = NDArray[Any]  # H×W×3 uint8, BGR
