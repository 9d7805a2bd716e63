"""Angles: KITTI's alpha and rotation_y, the eight views, and ROS orientations."""

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.model.card import VIEWS

VIEW_WIDTH = 2 * np.pi / len(VIEWS)
LEVEL = np.array([0.0, -1.0, 0.0])  # up, in the optical frame of a level camera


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


def up_from(pitch: float, roll: float) -> Array:
    """Up in the optical frame, from a `camera_link`'s angles in radians, as in a URDF.

    A positive pitch looks down, and a positive roll lowers the camera's right side.
    """
    return np.array([-np.sin(roll) * np.cos(pitch), -np.cos(roll) * np.cos(pitch), -np.sin(pitch)])


def is_sideways(up: Array) -> Array:
    """Whether an object's height runs along the image's rows."""
    return np.abs(up[..., 0]) > np.abs(up[..., 1])


def level_axes(up: Array) -> Array:
    """N×3×3 rotations to the optical frame, from that of a level camera facing the same way."""
    x, y, z = up.T
    sideways = np.hypot(x, y)
    vertical = sideways == 0  # a camera that looks straight up or down faces no way, so any serves
    cos = (vertical - y) / (sideways + vertical)
    sin = x / (sideways + vertical)
    return np.array([[cos, sin, 0 * x], [-x, -y, -z], [-z * sin, z * cos, sideways]]).T


def bearing(xyz: Array, up: Array | None = None) -> Array:
    """How far right of the optical axis a point or ray lies, from above: rotation_y - alpha."""
    if up is not None:
        xyz = (xyz[..., None, :] @ level_axes(up))[..., 0, :]
    return np.arctan2(xyz[..., 0], xyz[..., 2])


def sight_axes(xyz: Array, up: Array, on_ground: bool = False) -> Array:
    """N×3×3, whose columns point to each point, to the left of that line, and above it.

    With `on_ground` the line is not tilted toward the point, so the last column is `up`.
    """
    level = level_axes(up)
    x, y, z = (xyz[:, None] @ level)[:, 0].T
    axes = level @ body_axes(np.arctan2(x, z) - np.pi / 2)
    if on_ground:
        return axes
    dip = np.arctan2(y, np.hypot(x, z))
    cos = np.cos(dip)
    sin = np.sin(dip)
    zero = np.zeros_like(dip)
    return axes @ np.array([[cos, zero, -sin], [zero, zero + 1, zero], [sin, zero, cos]]).T


def outer(vectors: Array) -> Array:
    """Each row times its transpose: the covariance of an error along it."""
    return vectors[:, :, None] * vectors[:, None]


def body_axes(rotation_y: Array) -> Array:
    """N×3×3 rotations from a body (x forward, y left, z up) to a level optical frame."""
    cos = np.cos(rotation_y)
    sin = np.sin(rotation_y)
    zero = np.zeros_like(rotation_y)
    return np.array([[cos, zero, -sin], [sin, zero, cos], [zero, zero - 1, zero]]).T


def to_quaternion(rotation_y: Array) -> Array:
    """`body_axes` as x, y, z, w: a quarter turn about x, then `rotation_y` about y."""
    cos = np.cos(rotation_y / 2)
    sin = np.sin(rotation_y / 2)
    return np.stack([cos, sin, -sin, cos], axis=-1) / np.sqrt(2)


def from_quaternion(xyzw: Array) -> Array:
    """The rotation_y of a body, from where its x axis points."""
    x, y, z, w = np.moveaxis(xyzw, -1, 0)
    return np.arctan2(2 * (w * y - x * z), w * w + x * x - y * y - z * z)


def heading_and_up(axes: Array) -> tuple[Array, Array]:
    """The `rotation_y` and `up` of bodies, from their N×3×3 rotations to the optical frame."""
    up = axes[..., 2]
    return wrap(bearing(axes[..., 0], up) - np.pi / 2), up
