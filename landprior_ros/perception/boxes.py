"""Axis-aligned boxes, as N×4 arrays of left, top, right, bottom."""

import numpy as np
from numpy.typing import ArrayLike

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError

TINY = 1e-12
MAX_BOXES = 1000


def checked(given: ArrayLike) -> Array:
    """A user's boxes as an N×4 array."""
    try:
        xyxy = np.atleast_2d(np.asarray(given, float)) if np.size(given) else np.zeros((0, 4))
    except (TypeError, ValueError) as error:
        raise InputError("boxes must be an N×4 array of numbers, such as `cars.xyxy`") from error
    if xyxy.shape[1:] != (4,) or not np.isfinite(xyxy).all() or (xyxy[:, 2:] < xyxy[:, :2]).any():
        raise InputError("boxes must be N×4 finite numbers: left, top, right, bottom")
    if len(xyxy) > MAX_BOXES:
        raise InputError(f"{len(xyxy)} boxes are more than the limit of {MAX_BOXES}")
    return xyxy


def centres(xyxy: Array) -> Array:
    return (xyxy[..., :2] + xyxy[..., 2:]) / 2


def sizes(xyxy: Array) -> Array:
    return xyxy[..., 2:] - xyxy[..., :2]


def heights(xyxy: Array) -> Array:
    return xyxy[..., 3] - xyxy[..., 1]


def areas(xyxy: Array) -> Array:
    return (xyxy[..., 2] - xyxy[..., 0]) * heights(xyxy)


def clipped(xyxy: Array, width: float, height: float) -> Array:
    return np.clip(xyxy, 0, [width, height, width, height])


def intersections(a: Array, b: Array) -> Array:
    """len(a)×len(b) shared areas."""
    wide = np.minimum(a[:, None, 2], b[:, 2]) - np.maximum(a[:, None, 0], b[:, 0])
    high = np.minimum(a[:, None, 3], b[:, 3]) - np.maximum(a[:, None, 1], b[:, 1])
    return np.maximum(wide, 0) * np.maximum(high, 0)


def over_union(shared: Array, measure_a: Array, measure_b: Array) -> Array:
    """Intersection over union from pairwise shared areas or volumes and each side's own."""
    return shared / np.maximum(measure_a[:, None] + measure_b - shared, TINY)


def iou(a: Array, b: Array) -> Array:
    return over_union(intersections(a, b), areas(a), areas(b))


def coverage(a: Array, b: Array) -> Array:
    """len(a)×len(b): the share of each box of `a` that lies in each box of `b`."""
    return intersections(a, b) / np.maximum(areas(a), TINY)[:, None]


def contain(xyxy: Array, points: Array) -> Array:
    """len(xyxy)×len(points): which points lie in which boxes."""
    x, y = points.T
    left, top, right, bottom = xyxy.T[:, :, None]
    return (left < x) & (x < right) & (top < y) & (y < bottom)


def jittered(xyxy: Array, deviation: Array | float, rng: np.random.Generator) -> Array:
    """With each side moved at random. `deviation` is in box sizes: one, or one for each box."""
    spread = np.reshape(deviation, (-1, 1, 1)) * sizes(xyxy)[:, None]
    return np.sort(rng.normal(xyxy.reshape(-1, 2, 2), spread), axis=1).reshape(-1, 4)
