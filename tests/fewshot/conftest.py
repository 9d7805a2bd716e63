from dataclasses import replace

import numpy as np
import pytest

from landprior_ros.fewshot.model import read_model
from landprior_ros.fewshot.priors.prior import Prior
from landprior_ros.fewshot.priors.shape import ellipsoid
from landprior_ros.fewshot.weights import Weights
from landprior_ros.perception import heads


def random_weights(features, rng, widths=None):
    widths = features.widths_for(rng.uniform(0.5, 2.5, 8)) if widths is None else widths
    templates = 0.03 * rng.normal(size=(8, features.length)) * features.mask(widths)
    inputs = features.head_inputs(np.zeros((1, features.length))).shape[1]
    linear = (rng.normal(0, 0.1, (rows, heads.OUTPUTS)).astype(np.float32) for rows in (inputs, 8))
    return Weights(features.feasible(templates.astype(np.float32)), widths, *linear)


def small_features(channels=3):
    """HOG's layout, on a grid small enough for the paper's dense matrices."""
    features = read_model("hog").features
    features.grid = (2, 6, channels)
    features.length = 2 * 6 * channels + 1
    features.widths_for = lambda aspects: np.clip(2 * np.round(aspects * 1.5), 2, 6).astype(int)
    return features


def random_prior(features, rng):
    base = random_weights(features, rng)
    noisy = (
        base.templates + random_weights(features, rng, base.widths).templates for _ in range(5)
    )
    sources = tuple(replace(base, templates=templates) for templates in noisy)
    return Prior("car", "", sources, base, ellipsoid(np.array([4.0, 1.7, 1.5]), rings=6))


def as_matrix(operator, mask):
    """The operator on the weights that exist, one column at a time."""
    columns = []
    for index in np.flatnonzero(mask):
        unit = np.zeros(mask.size)
        unit[index] = 1
        columns.append(operator(unit.reshape(mask.shape))[mask])
    return np.array(columns).T


@pytest.fixture(scope="session")
def shipped():
    return read_model("cars")
