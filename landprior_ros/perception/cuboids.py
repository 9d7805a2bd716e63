"""3D boxes in the camera's optical frame."""

from dataclasses import replace
from itertools import product

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.perception import boxes
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.names import VEHICLES

UNIT_CORNERS = np.array(list(product((0.5, -0.5), repeat=3)))  # forward, left, up
FOOTPRINT = [1, 3, 7, 5]  # the bottom corners, in order around the box
EDGE = 4  # pixels from the image's, within which a box is cut off
MAX_ROLL = np.sin(np.radians(4))
MAX_WIDER = 1.2  # beyond this factor, a part of the vehicle is hidden or its heading is wrong
MAX_POINTS_A_SIDE = 400


def corners(objects: Detections) -> Array:
    """N×8×3, in the order of UNIT_CORNERS."""
    metres = UNIT_CORNERS * objects.size_lwh[:, None]
    return metres @ objects.axes.swapaxes(1, 2) + objects.centre_xyz[:, None]


def located(objects: Detections, camera: Camera, size: tuple[int, int], share: float) -> Detections:
    """With their places: by each one's height, and for a `share` by how wide its cuboid appears.

    That is for vehicles that fill their boxes: whole ones, under a camera that is not rolled.
    """
    objects = camera.locate(objects)
    if not (share and len(objects)):
        return objects
    across = np.abs(objects.up[0, :2]).argmin()  # y, if the camera is on its side
    seen = camera.project(corners(objects).reshape(-1, 3))[:, across].reshape(len(objects), -1)
    wider = np.ptp(seen, axis=1) / np.maximum(boxes.sizes(objects.xyxy)[:, across], 1)
    whole = np.c_[objects.xyxy[:, :2], size - objects.xyxy[:, 2:]].min(axis=1) > EDGE
    usable = whole & objects.is_a(*VEHICLES) & (np.abs(objects.up[:, across]) < MAX_ROLL)
    farther = np.where(usable & objects.has_cuboid & (wider > 0), wider, 1)
    farther = farther.clip(1 / MAX_WIDER, MAX_WIDER) ** share
    return replace(
        objects,
        centre_xyz=objects.centre_xyz * farther[:, None],
        pixels_per_metre=objects.pixels_per_metre / farther,
    )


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
