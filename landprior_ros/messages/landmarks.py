"""Landmarks as vision_msgs."""

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.messages.common import Make, Message
from landprior_ros.messages.detections import NO_ROTATION, array_2d, array_3d, pose, result
from landprior_ros.perception.landmarks import Landmarks

SIGMAS = 4  # the width of a landmark's box
UP = np.array([0, -1, 0])
NORMAL_VARIANCE, ANY_ANGLE = np.radians(5) ** 2, np.pi**2


def landmarks_2d(make: Make, header: Message, found: Landmarks) -> Message:
    sizes = _extents(found.covariance)
    return array_2d(make, header, _results(make, found), found.xy, sizes, found.track)


def landmarks_3d(make: Make, header: Message, found: Landmarks) -> Message:
    solid = found[_is_placed(found)]
    sizes = _extents(solid.covariance_xyz)
    return array_3d(make, header, _results(make, solid), sizes, solid.track)


def _results(make: Make, found: Landmarks) -> list[Message]:
    results = []
    for row, is_placed in enumerate(_is_placed(found)):
        covariance, where = np.zeros((6, 6)), pose(make, np.zeros(3), NO_ROTATION)
        if is_placed:
            oriented = np.isfinite(found.normal[row]).all()
            where = pose(
                make, found.xyz[row], _facing(found.normal[row]) if oriented else NO_ROTATION
            )
            covariance[:3, :3] = found.covariance_xyz[row]
            covariance[3:, 3:] = np.eye(3) * (NORMAL_VARIANCE if oriented else ANY_ANGLE)
        results.append(result(make, found.category[row], found.score[row], where, covariance))
    return results


def _facing(normal: Array) -> Array:
    """The orientation whose x axis is the normal, and whose z axis is up as far as it can be."""
    from scipy.spatial.transform import Rotation  # slow to import, and few frames need it

    left = np.cross(UP, normal) + np.array([1e-9, 0, 0])  # the tiny term serves floors and ceilings
    left /= np.linalg.norm(left)
    return Rotation.from_matrix(np.c_[normal, left, np.cross(normal, left)]).as_quat()


def _is_placed(found: Landmarks) -> Array:
    return np.isfinite(found.xyz.sum(axis=1) + found.covariance_xyz.sum(axis=(1, 2)))


def _extents(covariance: Array) -> Array:
    return SIGMAS * np.sqrt(covariance.diagonal(axis1=1, axis2=2))
