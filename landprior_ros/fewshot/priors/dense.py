"""Section 3.2: SVM-Σ, and its variants that connect only some views."""

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.fewshot.regulariser import Operator


def dense_sigma(sources: Array, links: Array) -> Operator:
    """S∘Σ, where Σ = mean of w wᵀ over `sources` (model × view × feature), as in equation 3.

    `links` is S with one entry per pair of views: to × from. Only the symmetric part of S∘Σ
    enters wᵀKw, so a link in one direction is a link of half the weight in both.
    """
    symmetric = ((links + links.T) / 2 / len(sources)).astype(sources.dtype)
    by_view = np.ascontiguousarray(sources.swapaxes(0, 1))

    def sigma(w: Array) -> Array:
        agreement = (by_view @ w[:, :, None])[..., 0]  # view × model
        return ((symmetric @ agreement)[:, None] @ by_view)[:, 0]

    return sigma


def all_to_all(has_data: Array) -> Array:
    return np.ones((len(has_data),) * 2)


def td2nd(has_data: Array) -> Array:
    """From views with target data to views with none."""
    return np.outer(~has_data, has_data).astype(float)


def td2all(has_data: Array) -> Array:
    """From views with target data to all views."""
    return all_to_all(has_data) * has_data


def nb2all(has_data: Array) -> Array:
    """From every view to itself and its two neighbours."""
    same = np.eye(len(has_data))
    return same + np.roll(same, 1, axis=0) + np.roll(same, -1, axis=0)
