"""Angles: KITTI's alpha and rotation_y, the eight views, and ROS orientations."""

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.model.card import VIEWS

VIEW_WIDTH = 2 * np.pi / len(VIEWS)


def wrap(angle: Array) -> Array:
    """The same direction, in [-π, π)."""
    return (angle + np.pi) % (2 * np.pi) - np.pi


VIEW_CENTRES = wrap(np.arange(len(VIEWS)) * VIEW_WIDTH)


def view_of(alpha: Array) -> Array:
    return np.round(alpha / VIEW_WIDTH).astype(int) % len(VIEWS)


def mirrored(alpha: Array) -> Array:
    """The angle of the same object in the image flipped left to right."""
    return wrap(np.pi - alpha)


def orientation_similarity(a: Array, b: Array) -> Array:
    """KITTI's: 1 for the same heading, and 0 for its reverse or an unknown one."""
    return np.nan_to_num((1 + np.cos(a - b)) / 2)


def bearing(xyz: Array) -> Array:
    """How far right of the optical axis a point or ray lies: rotation_y - alpha."""
    return np.arctan2(xyz[..., 0], xyz[..., 2])


def body_axes(rotation_y: Array) -> Array:
    """N×3×3 rotations from a body (x forward, y left, z up) to the camera's optical frame."""
    cos, sin, zero = np.cos(rotation_y), np.sin(rotation_y), np.zeros_like(rotation_y)
    rows = [[cos, sin, zero], [zero, zero, zero - 1], [-sin, cos, zero]]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))


def to_quaternion(rotation_y: Array) -> Array:
    """`body_axes` as x, y, z, w: a quarter turn about x, then `rotation_y` about y."""
    cos, sin = np.cos(rotation_y / 2), np.sin(rotation_y / 2)
    return np.stack([cos, sin, -sin, cos], axis=-1) / np.sqrt(2)


def from_quaternion(xyzw: Array) -> Array:
    """The rotation_y of a body, from where its x axis points."""
    x, y, z, w = np.moveaxis(xyzw, -1, 0)
    return np.arctan2(2 * (w * y - x * z), w * w + x * x - y * y - z * z)
