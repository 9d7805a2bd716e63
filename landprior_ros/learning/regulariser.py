"""The regulariser of equation 1: J(w) = wᵀKw, with K = I − λΣ."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from landprior_ros.perception.arrays import Array

PAPER_STRENGTH = 0.9


class Regulariser:
    """K as an operator on templates flattened over views, cells and channels.

    λ is `strength` over Σ's largest eigenvalue, so any strength below 1 keeps K positive
    definite. With no Σ this is the plain SVM's K = I.
    """

    def __init__(
        self, sigma: LinearOperator | None = None, strength: float = PAPER_STRENGTH
    ) -> None:
        self.sigma, self.weight = sigma, 0.0
        if sigma is not None:
            start = np.random.default_rng(0).normal(size=sigma.shape[0])
            self.weight = strength / eigsh(sigma, k=1, which="LA", v0=start, tol=1e-8)[0][0]

    def apply(self, w: Array) -> Array:
        """Kw, which is half the gradient of J."""
        return w if self.sigma is None else w - self.weight * (self.sigma @ w)
