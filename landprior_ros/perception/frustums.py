"""The points of a scan or a depth image that appear in each box."""

from typing import NamedTuple

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.perception import boxes
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.surfaces import depth_noise

SIDE = 8
SAMPLES = SIDE * SIDE  # of a box's points; more add time and no accuracy
NEAR = 0.1  # metres
FAR = 500.0
# Shuffled, so that the first few of any subset are spread over it.
ORDER = np.random.default_rng(0).permutation(SAMPLES)
GRID = (np.c_[np.divmod(ORDER, SIDE)] + 0.5) / SIDE
OUTLINE = np.array([[0, 0], [0.5, 0], [1, 0], [1, 0.5], [1, 1], [0.5, 1], [0, 1], [0, 0.5]])


class Frustums(NamedTuple):
    xyz: Array  # box × SAMPLES × 3, in the optical frame
    valid: Array  # a box with few points is padded
    in_boxes: Array  # box × SAMPLES × box: all the boxes that a point appears in
    noise: Array  # box: metres along the line of sight that averaging does not remove


def from_scan(points: Array, xyxy: Array, camera: Camera) -> Frustums:
    """Boxes are taken to the plane z = 1, which spares the points the lens model."""
    bounds = _bounds(xyxy, camera)
    with np.errstate(all="ignore"):
        z = np.ascontiguousarray(points[:, 2])
        x = points[:, 0] / z
        rows = np.flatnonzero((z > NEAR) & (x > bounds[:, 0].min()) & (x < bounds[:, 2].max()))
        x = x[rows]
        y = points[rows, 1] / z[rows]
    left, top, right, bottom = bounds.T[..., None].astype(x.dtype)
    inside = (x > left) & (x < right) & (y > top) & (y < bottom) & (z[rows] < FAR)
    xyz = np.ones((len(xyxy), SAMPLES, 3))
    valid = np.zeros((len(xyxy), SAMPLES), bool)
    for box, members in enumerate(map(np.flatnonzero, inside)):
        valid[box] = len(members) > ORDER
        picked = ORDER[valid[box]] * max(len(members), SAMPLES) // SAMPLES
        xyz[box, valid[box]] = points[rows[members[picked]]]
    return Frustums(xyz, valid, _in_boxes(xyz, bounds), np.zeros(len(xyz)))


def from_depth(depth: Array, size: tuple[int, int], xyxy: Array, camera: Camera) -> Frustums:
    """`depth` is aligned with an image of this width and height."""
    scale = np.divide(depth.shape[::-1], size)
    pixels = np.floor(_spread(GRID, xyxy) * scale).clip(0, np.subtract(depth.shape[::-1], 1))
    z = depth[pixels[..., 1].astype(int), pixels[..., 0].astype(int)]
    rays = camera.rays((pixels.reshape(-1, 2) + 0.5) / scale).reshape(-1, SAMPLES, 3)
    valid = (z > NEAR) & (z < FAR) & np.isfinite(rays).all(axis=-1)
    xyz = np.where(valid[..., None], rays * np.where(valid, z, 1)[..., None], 1)
    noise = depth_noise(np.median(xyz[..., 2], axis=1))
    return Frustums(xyz, valid, _in_boxes(xyz, _bounds(xyxy, camera)), noise)


def _spread(shares: Array, xyxy: Array) -> Array:
    return xyxy[:, None, :2] + shares * boxes.sizes(xyxy)[:, None]


def _bounds(xyxy: Array, camera: Camera) -> Array:
    rays = camera.rays(_spread(OUTLINE, xyxy).reshape(-1, 2))[:, :2].reshape(len(xyxy), -1, 2)
    return np.nan_to_num(np.c_[rays.min(axis=1), rays.max(axis=1)])


def _in_boxes(xyz: Array, bounds: Array) -> Array:
    flat = (xyz[..., :2] / xyz[..., 2:]).reshape(-1, 2)
    return boxes.contain(bounds, flat).T.reshape(len(xyz), SAMPLES, -1)
