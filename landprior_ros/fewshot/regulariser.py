"""The regulariser of equation 1: J(w) = wᵀKw, with K = I − λΣ.

No matrix is ever built. Σ and K are functions from templates (view × feature) to templates.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from landprior_ros.arrays import Array

PAPER_STRENGTH = 0.9

Operator = Callable[[Array], Array]  # linear and symmetric


def identity(w: Array) -> Array:
    return w


@dataclass(frozen=True, eq=False)
class Regulariser:
    """J(w) = (w − mean)ᵀK(w − mean). The paper's mean is zero, and with K = I it is an SVM."""

    k: Operator = identity
    mean: Array | float = 0.0

    @classmethod
    def from_sigma(
        cls, sigma: Operator, mask: Array, strength: float = PAPER_STRENGTH
    ) -> "Regulariser":
        """λ = strength / e_max, which keeps K positive definite on the weights of `mask`."""
        e_max = largest_eigenvalue(lambda w: mask * sigma(mask * w), mask.shape)
        if e_max <= 0:  # as when a mask leaves nothing of Σ
            return cls()
        return cls(lambda w: w - (strength / e_max) * sigma(w))


def largest_eigenvalue(operator: Operator, shape: tuple[int, ...]) -> float:
    """The algebraically largest, by Lanczos iteration."""
    start = np.random.default_rng(0).normal(size=shape)
    if not operator(start).any():
        return 0.0
    flat = LinearOperator(
        (start.size,) * 2, lambda w: operator(w.reshape(shape)).ravel(), dtype=float
    )
    return float(eigsh(flat, k=1, which="LA", v0=start.ravel(), ncv=8, tol=1e-6)[0][0])
