"""3D boxes in the camera's optical frame."""

from itertools import product

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.perception.detections import Detections

UNIT_CORNERS = np.array(list(product((0.5, -0.5), repeat=3)))  # forward, left, up
FOOTPRINT = [1, 3, 7, 5]  # the bottom corners, in order around the box
MAX_POINTS_A_SIDE = 400


def corners(objects: Detections) -> Array:
    """N×8×3, in the order of UNIT_CORNERS."""
    metres = UNIT_CORNERS * objects.size_lwh[:, None]
    return metres @ objects.axes.swapaxes(1, 2) + objects.centre_xyz[:, None]


def outlines(objects: Detections, spacing: float = 0.05) -> tuple[Array, Array]:
    """M×3 points around the placed objects at half their height, and the row that each is of.

    At most `spacing` metres apart, they close each outline on a costmap with cells of that size.
    """
    rows = np.flatnonzero(objects.is_placed)
    placed = objects[rows]
    ring = corners(placed)[:, FOOTPRINT] + (placed.up * placed.size_lwh[:, 2:] / 2)[:, None]
    starts = ring.reshape(-1, 3)
    sides = np.roll(ring, -1, axis=1).reshape(-1, 3) - starts
    counts = np.ceil(np.linalg.norm(sides, axis=1) / spacing).clip(1, MAX_POINTS_A_SIDE).astype(int)
    side = np.repeat(np.arange(len(sides)), counts)
    share = (np.arange(len(side)) - (counts.cumsum() - counts)[side]) / counts[side]
    return starts[side] + share[:, None] * sides[side], rows[side // len(FOOTPRINT)]
