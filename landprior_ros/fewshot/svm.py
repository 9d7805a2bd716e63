"""Equation 1, solved for all views at once by Newton's method with conjugate gradients.

The paper factorises K and hands transformed features to a standard solver. Working in the primal
gives the same optimum from products with K alone, whatever its structure.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import brentq
from scipy.sparse.linalg import LinearOperator, cg

from landprior_ros.arrays import Array
from landprior_ros.fewshot.regulariser import Operator, Regulariser

MAX_NEWTON_STEPS = 100
MAX_CG_STEPS = 200
CG_TOLERANCE = 0.2  # far from the optimum a rough direction is as good as an exact one


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise ½J(w) + Σ cost·max(0, wanted − margin)², the squared hinge loss.

    Each margin is a weighted sum of the scores that the views give one window.
    """

    windows: Array  # window × feature
    margins: sparse.csr_matrix  # margin × (window, view)
    wanted: Array  # margin; an SVM wants 1
    costs: Array  # margin
    mask: Array  # view × feature: the weights that exist

    def margins_at(self, w: Array) -> Array:
        return self.margins @ (self.windows @ w.T).ravel()


def solve(
    problem: Problem, regulariser: Regulariser, start: Array, tolerance: float = 3e-3
) -> Array:
    """Stops when a step lowers the objective by less than `tolerance` of it."""
    mask = problem.mask
    costs = problem.costs
    k = regulariser.k
    w = (start * mask).astype(problem.windows.dtype)
    slack = problem.wanted - problem.margins_at(w)
    for _ in range(MAX_NEWTON_STEPS):
        offset = w - regulariser.mean * mask
        pull = k(offset)
        violated = np.flatnonzero(slack > 0)
        windows, margins = _restricted(problem, violated)
        loss_gradient = margins.T @ (-2 * costs[violated] * slack[violated])
        gradient = mask * (pull + _back(loss_gradient, windows, len(w)))
        curvature = margins.T @ sparse.diags(2 * costs[violated]) @ margins
        step = _newton_step(gradient.astype(w.dtype), windows, curvature, k, mask)

        descent = -float(np.vdot(gradient, step))
        change = problem.margins_at(step)
        if descent <= 0:
            break
        length = _step_length(
            float(np.vdot(step, pull)), float(np.vdot(step, k(step))), slack, change, costs
        )
        objective = np.vdot(offset, pull) / 2 + costs[violated] @ slack[violated] ** 2
        w = w + length * step
        slack = slack - length * change
        if descent < tolerance * objective:
            break
    return w


def _restricted(problem: Problem, violated: Array) -> tuple[Array, sparse.csr_matrix]:
    """Only violated margins have curvature, and they touch few windows."""
    margins = problem.margins[violated]
    views = len(problem.mask)
    used, window = np.unique(margins.indices // views, return_inverse=True)
    parts = margins.data, window * views + margins.indices % views, margins.indptr
    return problem.windows[used], sparse.csr_matrix(parts, (len(violated), len(used) * views))


def _back(per_score: Array, windows: Array, views: int) -> Array:
    """From a gradient on the scores to the gradient on the templates."""
    return (windows.T @ per_score.reshape(-1, views).astype(windows.dtype)).T


def _newton_step(
    gradient: Array, windows: Array, curvature: sparse.spmatrix, k: Operator, mask: Array
) -> Array:
    def hessian(flat: Array) -> Array:
        w = flat.reshape(mask.shape)
        product = k(w) + _back(curvature @ (windows @ w.T).ravel(), windows, len(w))
        return (mask * product).astype(w.dtype).ravel()

    operator = LinearOperator((gradient.size,) * 2, hessian, dtype=gradient.dtype)
    enough = CG_TOLERANCE * np.linalg.norm(gradient)
    return cg(operator, -gradient.ravel(), atol=enough, maxiter=MAX_CG_STEPS)[0].reshape(mask.shape)


def _step_length(slope: float, bend: float, slack: Array, change: Array, costs: Array) -> float:
    """The exact minimum along the step, where the objective is piecewise quadratic."""
    weighted = 2 * costs * change

    def derivative(length: float) -> float:
        return slope + length * bend - weighted @ np.maximum(slack - length * change, 0)

    if derivative(0) >= 0:  # the optimum, to within rounding
        return 0.0
    far = 2.0
    while derivative(far) < 0:
        far *= 2
    return float(brentq(derivative, 0, far, rtol=1e-4))
