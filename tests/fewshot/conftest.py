from dataclasses import replace

import cv2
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


def with_taxis(sample):
    """Every second car gets a magenta band and the name `taxi`, which `cars` cannot tell."""
    image = sample.image().copy()
    labels = sample.labels
    taxi = np.arange(len(labels)) % 2 == 0
    for left, top, right, bottom in labels.xyxy[taxi & (labels.occlusion < 2)].astype(int):
        rows = slice(top + (bottom - top) * 2 // 5, top + (bottom - top) * 3 // 5)
        image[rows, left + (right - left) // 4 : right - (right - left) // 4] = 255, 0, 255
    names = np.where(labels.occlusion < 2, np.where(taxi, "taxi", "car"), "DontCare")
    return replace(sample, source=image, labels=replace(labels, category=names))


def with_sign(sample, rng):
    """The left third of a street, with a round sign of some size above the cars."""
    image = sample.image()[:, :416].copy()
    radius = int(rng.integers(16, 36))
    x, y = rng.integers((50, 45), (370, 110)).tolist()
    cv2.circle(image, (x, y), radius, (30, 30, 220), cv2.FILLED)
    cv2.rectangle(
        image,
        (x - radius * 2 // 3, y - radius // 4),
        (x + radius * 2 // 3, y + radius // 4),
        (255,) * 3,
        -1,
    )
    return image, [x - radius, y - radius, 2 * radius, 2 * radius]
