"""From an SVM's scores to probabilities."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from landprior_ros.arrays import Array
from landprior_ros.evaluation.calibration import platt
from landprior_ros.evaluation.ranking import average_precision
from landprior_ros.fewshot.weights import SHARPNESS, Weights, sharpened


class Scores(NamedTuple):
    """Every view's score for the examples and for the negatives, on the SVM's scale."""

    of_examples: Array
    weight: Array  # of each showing: they sum to 1 for an example
    of_negatives: Array

    def ranked(self) -> tuple[Array, Array, Array]:
        """Best first: the pooled scores, and how much each counts as a hit and as a detection."""
        pooled = logsumexp(SHARPNESS * np.r_[self.of_examples, self.of_negatives], axis=1)
        order = np.argsort(-pooled)
        none = np.zeros(len(self.of_negatives))
        return pooled[order], np.r_[self.weight, none][order], np.r_[self.weight, none + 1][order]

    def average_precision(self) -> float:
        _, hits, counts = self.ranked()
        return average_precision(hits, counts, self.weight.sum())


def calibrated(weights: Weights, scores: Scores) -> Weights:
    pooled, hits, counts = scores.ranked()
    line = platt(pooled, hits > 0, counts)
    return replace(sharpened(weights), calibration=np.array(line))
