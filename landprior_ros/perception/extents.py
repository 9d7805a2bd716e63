"""Which way a landmark faces, and its size in metres."""

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.viewpoint import level_axes

STEP = 1e-3  # metres, over which the projection is differentiated
SEPARABLE = 0.3  # below this sine between them, a box does not tell width from height


def surface_axes(normals: Array, up: Array) -> Array:
    """N×3×3 rotations whose x axis is the normal, and whose z axis is up as far as it can be."""
    left = np.cross(up, normals) + np.array([1e-9, 0, 0])  # the tiny term serves a floor
    left /= np.linalg.norm(left, axis=1, keepdims=True)
    return np.stack([normals, left, np.cross(normals, left)], -1)


def assumed_axes(normals: Array, up: Array) -> Array:
    """In the optical frame. Without a normal, a surface is upright and square to the camera."""
    toward_camera = -level_axes(up)[:, 2]
    return surface_axes(np.where(np.isfinite(normals), normals, toward_camera), up)


def metric_sizes(size_xy: Array, xyz: Array, normals: Array, camera: Camera, up: Array) -> Array:
    """N×2: the width and height of the rectangles on their surfaces that have these boxes."""
    sizes = np.full((len(xyz), 2), np.nan)
    axes = assumed_axes(normals, up)
    for row in np.flatnonzero(np.isfinite(np.c_[size_xy, xyz]).all(axis=1)):
        middle, *beside = camera.project(xyz[row] + STEP * np.r_[[[0, 0, 0]], axes[row].T[1:]])
        pixels_per_metre = np.abs(beside - middle).T / STEP
        lengths = np.linalg.norm(pixels_per_metre, axis=0)
        if abs(np.linalg.det(pixels_per_metre)) > SEPARABLE * lengths.prod():
            sizes[row] = np.linalg.solve(pixels_per_metre, size_xy[row])
    return np.where((sizes > 0).all(axis=1, keepdims=True), sizes, np.nan)
