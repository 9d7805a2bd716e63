"""Upright 3D boxes in the camera's optical frame."""

from itertools import product

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.viewpoint import body_axes

UNIT_CORNERS = np.array(list(product((0.5, -0.5), repeat=3)))  # forward, left, up
FOOTPRINT = [1, 3, 7, 5]  # the bottom corners, in order around the box


def corners(objects: Detections) -> Array:
    """N×8×3, in the order of UNIT_CORNERS."""
    metres = UNIT_CORNERS * objects.size_lwh[:, None]
    return metres @ body_axes(objects.rotation_y).swapaxes(1, 2) + objects.centre_xyz[:, None]
