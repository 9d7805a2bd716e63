"""A category's own box, angle and size heads, by ridge regression from a handful of examples.

Whether to start from the source's heads, and how far to move from them, is cross-validated.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.fewshot.examples import Bag
from landprior_ros.fewshot.features.interface import Features
from landprior_ros.fewshot.weights import Weights
from landprior_ros.model.card import VIEWS
from landprior_ros.perception import heads
from landprior_ros.perception.viewpoint import VIEW_WIDTH

# Ridges, in examples, on the inputs, on each view's constant and on the shared constant.
FIXED = (1e6, 1e6, 1e6)
RIDGES = ((1e6, 0.3, 1e-6), *((ridge, 0.3, 1e-6) for ridge in (30, 6, 1.2, 0.3)))
TURN_RIDGE = 3.0  # at least: a view's examples lie around its middle, whatever a few of them say
DOUBT = 0.6  # a simpler fit is kept while its error is within this / √examples of the best
TURN_REACH = 0.75 * VIEW_WIDTH  # a view's angle is learned from examples this near it


class _Rows(NamedTuple):
    design: Array  # head inputs, the view as one-hot, and a one
    weight: Array  # sums to 1 for each example
    fold: Array


def fit_heads(
    features: Features, bags: Sequence[Bag], views: Array, folds: Array, source: Weights | None
) -> tuple[Array, Array]:
    """Input × output weights and view × output biases. `views` and `folds` have one entry a bag."""
    lengths = [len(bag.patches) for bag in bags]
    inputs = np.concatenate([features.head_inputs(bag.patches) for bag in bags])
    example = np.repeat([bag.example for bag in bags], lengths)
    count = inputs.shape[1]
    one_hot = np.eye(len(VIEWS))[np.repeat(views, lengths)]
    design = np.c_[inputs, one_hot, np.ones(len(inputs))]
    rows = _Rows(design, 1 / np.bincount(example)[example], np.repeat(folds, lengths))
    targets = np.concatenate([bag.targets for bag in bags])
    targets[:, heads.TURNS][np.abs(targets[:, heads.TURNS]) > TURN_REACH] = np.nan

    nothing = np.zeros((design.shape[1], heads.OUTPUTS))
    inherited = np.r_[source.heads, source.head_biases, nothing[:1]] if source else nothing
    solution = nothing.copy()
    for part in (heads.SIDES, heads.TURNS, *heads.METRIC):
        # Simplest first. For metres that is the category's own average, and not the source's.
        own_first = part in heads.METRIC
        starts = np.array([inherited[:, part], nothing[:, part]][:: -1 if own_first else 1])
        ridges = np.array(RIDGES if own_first else (FIXED, *RIDGES))
        ridges = np.maximum(ridges, TURN_RIDGE) if part is heads.TURNS else ridges
        penalties = np.repeat(ridges, [count, len(VIEWS), 1], axis=1)
        solution[:, part] = _best_ridge(rows, targets[:, part], starts, penalties)
    return solution[:count].astype(np.float32), (solution[count:-1] + solution[-1]).astype(
        np.float32
    )


def _best_ridge(rows: _Rows, targets: Array, starts: Array, penalties: Array) -> Array:
    """Of all starts and penalties, the solution of the first that predicts held-out rows well."""
    solutions = np.zeros((len(penalties), *starts.shape))
    errors = np.zeros(solutions.shape[:2])
    known = np.isfinite(targets)
    together = (known == known[:, :1]).all()
    for outputs in (
        [slice(None)] if together else [slice(i, i + 1) for i in range(targets.shape[1])]
    ):
        use = known[:, outputs][:, 0]
        own = _Rows(*(column[use] for column in rows))
        residuals = targets[use, outputs] - own.design @ starts[..., outputs]
        solutions[..., outputs] = starts[..., outputs] + _ridge(own, residuals, penalties, np.s_[:])
        for fold in np.unique(own.fold):
            held = own.fold == fold
            fitted = ~held | (np.ptp(rows.fold) == 0)  # a lone example is scored on itself
            misses = (
                own.design[held] @ _ridge(own, residuals, penalties, fitted) - residuals[:, held]
            )
            errors += np.abs(misses).sum(axis=-1) @ own.weight[held]
    allowance = 1 + DOUBT / np.sqrt(rows.weight.sum())
    start, penalty = np.argwhere(allowance * errors.min() + 1e-3 >= errors.T)[0]
    return solutions[penalty, start]


def _ridge(rows: _Rows, residuals: Array, penalties: Array, use: Array | slice) -> Array:
    """Penalty × start × input × output."""
    weighted = rows.design[use].T * rows.weight[use]
    normal = weighted @ rows.design[use] + penalties[:, None] * np.eye(penalties.shape[1])
    moments = np.moveaxis(weighted @ residuals[:, use], 1, 0)
    solved = np.linalg.solve(normal, moments.reshape(1, len(moments), -1))
    return np.moveaxis(solved.reshape(len(penalties), *moments.shape), 1, 2)
