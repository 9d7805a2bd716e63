"""Fitting a detector's error model, and checking that a covariance is honest."""

from collections.abc import Sequence
from operator import eq
from statistics import mode

import numpy as np
from scipy.optimize import linear_sum_assignment, minimize
from scipy.stats import chi2, norm

from landprior_ros.arrays import Array
from landprior_ros.model.uncertainty import ErrorModel
from landprior_ros.perception import boxes
from landprior_ros.perception.covariance import Visibility, deviations
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.names import canonical
from landprior_ros.perception.viewpoint import sight_axes, wrap
from landprior_ros.samples import Labels

LEVEL = 0.9
ELLIPSOID = chi2.ppf(LEVEL, 3)  # the squared Mahalanobis distance that holds that share
MIN_OVERLAP = 0.5
MIN_OBJECTS = 30  # fewer say too little
TAILS = 4  # degrees of freedom of the Student's t that errors are taken to follow
PRIOR_SPREAD = 0.5  # of each number's logarithm, around its default
FITTED = ("range", "across", "vertical", "yaw", "low_score", "hidden", "cut_off", "cut_off_yaw")


def matches(truth: Detections, found: Detections) -> tuple[Array, Array]:
    """The rows of each that are one object in the image."""
    overlap = boxes.iou(truth.xyxy, found.xyxy)
    rows, columns = linear_sum_assignment(overlap * (overlap > MIN_OVERLAP), maximize=True)
    close = overlap[rows, columns] > MIN_OVERLAP
    return rows[close], columns[close]


def mahalanobis_sq(truth: Detections, found: Detections) -> Array:
    """Of each true place, under the covariance of the same row of `found`."""
    miss = (truth.centre_xyz - found.centre_xyz)[..., None]
    return (miss * np.linalg.solve(found.covariance_xyz, miss)).sum(axis=(1, 2))


def fit_error_model(frames: Sequence[tuple[Labels, Detections, tuple[int, int]]]) -> ErrorModel:
    """From images that the detector was not trained on; the defaults, if they are too few.

    Each is its labels, what the detector finds with the camera at its own threshold, and the
    image's width and height. Objects that are misnamed, or lack a 3D box, are left out.
    """
    truths = []
    founds = []
    views = []
    for labels, found, image_size in frames:
        truth = labels[labels.has_cuboid]
        rows, columns = matches(truth, found)
        alike = map(
            eq, map(canonical, truth.category[rows]), map(canonical, found.category[columns])
        )
        whole = found.has_cuboid[columns] & np.fromiter(alike, bool)
        truths.append(truth[rows[whole]])
        founds.append(found[columns[whole]])
        views.append([part[columns[whole]] for part in Visibility.of(found, image_size)])
    truth = Labels.concatenate(truths)
    found = Detections.concatenate(founds)
    if len(found) < MIN_OBJECTS:
        return ErrorModel()
    visibility = Visibility(*map(np.concatenate, zip(*views, strict=True)))
    miss = (truth.centre_xyz - found.centre_xyz)[:, None] @ sight_axes(found.centre_xyz, found.up)
    misses = np.c_[miss[:, 0], wrap(2 * (truth.rotation_y - found.rotation_y)) / 2]
    prior = np.log([getattr(ErrorModel(), name) for name in FITTED])

    def model_of(logs: Array) -> ErrorModel:
        return ErrorModel(range_margin=0, **dict(zip(FITTED, np.exp(logs), strict=True)))

    def cost(logs: Array) -> float:
        sigmas = deviations(found, visibility, model_of(logs))
        surprise = np.log(sigmas) + (TAILS + 1) / 2 * np.log1p((misses / sigmas) ** 2 / TAILS)
        return surprise.sum() + (((logs - prior) / PRIOR_SPREAD) ** 2).sum() / 2

    logs = minimize(cost, prior, bounds=np.c_[prior - 3, prior + 3]).x
    # The likelihood gives the proportions. Tails are heavy, so quantiles give the scale.
    for _ in range(10):
        squares = (misses / deviations(found, visibility, model_of(logs))) ** 2
        place = np.quantile(squares[:, :3].sum(axis=1), LEVEL) / ELLIPSOID
        yaw = np.quantile(squares[:, 3], LEVEL) / chi2.ppf(LEVEL, 1)
        logs = logs + np.log([place, place, place, yaw, 1, 1, place, yaw]) / 2
    size_errors = np.abs(np.log(truth.size_lwh / found.size_lwh)[:, 0])
    size = max(np.quantile(size_errors, LEVEL) / norm.ppf((1 + LEVEL) / 2), 0.01)
    numbers = zip((*FITTED, "size"), (*np.exp(logs), size), strict=True)
    rounded = {name: float(f"{value:.3g}") for name, value in numbers}
    return ErrorModel(image_size=mode(image_size for _, _, image_size in frames), **rounded)
