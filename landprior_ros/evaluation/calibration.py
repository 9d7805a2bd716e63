"""From scores on held-out examples to probabilities, and to a threshold."""

import numpy as np
from scipy.optimize import minimize

from landprior_ros.arrays import Array

SLOPES = (0.1, 10.0)  # a flatter line would no longer tell a box's best candidates apart


def platt(
    logits: Array,
    correct: Array,
    weights: Array | None = None,
    slopes: tuple[float, float] = SLOPES,
) -> tuple[float, float]:
    """The slope and shift of Platt's logistic fit, with his soft targets against overconfidence."""
    logits = logits.astype(float)  # NumPy 1 would take finite differences in float32
    weights = np.ones(len(logits)) if weights is None else weights
    targets = np.where(correct, 1 - 1 / (weights @ correct + 2), 1 / (weights @ ~correct + 2))
    middle = float(np.median(logits))

    def loss(line: Array) -> float:
        fitted = line[0] * (logits - middle) + line[1]
        return float(weights @ (np.logaddexp(0, fitted) - targets * fitted))

    slope, shift = minimize(loss, [max(1.0, slopes[0]), -3.0], bounds=[slopes, (-100, 100)]).x
    return float(slope), float(shift - slope * middle)


def best_threshold(score: Array, hits: Array, counts: Array, positives: float) -> float:
    """The middle of the scores at which F1 is nearly best, as few objects make a ragged curve.

    Detections come best first, and each earns `hits` out of `counts`.
    """
    f1 = 2 * np.cumsum(hits) / (np.cumsum(counts) + positives)
    nearly_best = np.flatnonzero(f1 >= 0.98 * f1.max())
    return float(score[nearly_best[0]] + score[min(nearly_best[-1] + 1, len(score) - 1)]) / 2


def threshold_at(precision: float, score: Array, hits: Array) -> float:
    """The lowest score that keeps that precision, or else the highest."""
    reached = np.flatnonzero(np.cumsum(hits) >= precision * np.arange(1, len(hits) + 1))
    return float(score[reached.max(initial=0)])
