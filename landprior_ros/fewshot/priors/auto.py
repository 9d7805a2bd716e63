"""Past the paper: a prior with a mean, in which the views also learn from each other.

The paper's priors only make the source's directions cheap. This one starts at the source's
templates, and can let what an example teaches one view count for its neighbours and for all.
"""

from typing import NamedTuple

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.fewshot.regulariser import Regulariser, identity
from landprior_ros.perception.viewpoint import VIEW_CENTRES

# The variance of a weight: its view's own, what neighbours share, and what all views share.
OWN = 0.3
NEIGHBOURS = 0.7
ALL = 1.0


class Strength(NamedTuple):
    trust: float  # the share of the source in the mean
    stiffness: float  # how much it costs to move from the mean
    shared: bool  # whether the views learn from each other


# The examples choose among these. Of equally good ones the first wins.
STRENGTHS = (Strength(1, 1.5, False), Strength(1, 0.5, True), Strength(0, 0.7, True))


def _view_coupling() -> Array:
    """The inverse square root of the views' covariance."""
    closeness = np.exp(2 * (np.cos(VIEW_CENTRES[:, None] - VIEW_CENTRES) - 1))
    values, vectors = np.linalg.eigh(OWN * np.eye(len(closeness)) + NEIGHBOURS * closeness + ALL)
    return (vectors / np.sqrt(values) @ vectors.T).astype(np.float32)


def auto_regulariser(
    strength: Strength, dense: Regulariser, source: Array, blank: Array
) -> Regulariser:
    """`dense` is the paper's SVM-Σ, and `blank` the templates that find nothing."""
    views = _view_coupling() if strength.shared else np.eye(len(source), dtype=np.float32)
    coupling = np.float32(strength.stiffness**0.5) * views
    mean = blank + np.float32(strength.trust) * (source - blank)
    k = dense.k if strength.trust else identity
    return Regulariser(lambda w: coupling @ k(coupling @ w), mean)
