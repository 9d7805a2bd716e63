"""Upright 3D boxes in the camera's optical frame."""

from itertools import combinations, product

import numpy as np

from landprior_ros.perception.arrays import Array
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.viewpoint import body_axes

UNIT_CORNERS = np.array(list(product((0.5, -0.5), repeat=3)))  # forward, left, up
EDGES = np.array([(i, j) for i, j in combinations(range(8), 2) if i ^ j in (1, 2, 4)])
FOOTPRINT = [1, 3, 7, 5]  # the bottom corners, in order around the box


def points_on(objects: Detections, unit_points: Array) -> Array:
    """N×P×3 places of points given in each body's frame, as shares of its length, width, height."""
    metres = unit_points * objects.size_lwh[:, None]
    return metres @ body_axes(objects.rotation_y).swapaxes(1, 2) + objects.centre_xyz[:, None]


def corners(objects: Detections) -> Array:
    return points_on(objects, UNIT_CORNERS)
