"""Axis-aligned boxes, as N×4 arrays of left, top, right, bottom."""

import numpy as np

from landprior_ros.arrays import Array

TINY = 1e-12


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
