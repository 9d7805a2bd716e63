"""Intersection over union in the image, from above, and in space."""

import numpy as np
import shapely

from landprior_ros.arrays import Array
from landprior_ros.perception import boxes, cuboids
from landprior_ros.perception.detections import Detections


def in_image(a: Detections, b: Detections) -> Array:
    return boxes.iou(a.xyxy, b.xyxy)


def from_above(a: Detections, b: Detections) -> Array:
    ground = (objects.size_lwh[:, :2].prod(axis=1) for objects in (a, b))
    return np.nan_to_num(boxes.over_union(_shared_ground(a, b), *ground))


def in_space(a: Detections, b: Detections) -> Array:
    top_a, bottom_a = _vertical_extent(a)
    top_b, bottom_b = _vertical_extent(b)
    height = np.minimum(bottom_a[:, None], bottom_b) - np.maximum(top_a[:, None], top_b)
    volumes = (objects.size_lwh.prod(axis=1) for objects in (a, b))
    return np.nan_to_num(boxes.over_union(_shared_ground(a, b) * np.maximum(height, 0), *volumes))


def _shared_ground(a: Detections, b: Detections) -> Array:
    outline_a, outline_b = (cuboids.corners(o)[:, cuboids.FOOTPRINT, ::2] for o in (a, b))
    bounds = (np.c_[outline.min(axis=1), outline.max(axis=1)] for outline in (outline_a, outline_b))
    i, j = np.nonzero(boxes.intersections(*bounds) > 0)
    shared = np.zeros((len(a), len(b)))
    if len(i):
        overlap = shapely.intersection(
            shapely.polygons(outline_a[i]), shapely.polygons(outline_b[j])
        )
        shared[i, j] = shapely.area(overlap)
    return shared


def _vertical_extent(objects: Detections) -> tuple[Array, Array]:
    middle = objects.centre_xyz[:, 1]
    half = objects.size_lwh[:, 2] / 2
    return middle - half, middle + half
