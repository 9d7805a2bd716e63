"""Landmarks as vision_msgs."""

import numpy as np
from scipy.spatial.transform import Rotation

from landprior_ros.arrays import Array
from landprior_ros.messages.common import Make, Message
from landprior_ros.messages.detections import (
    array_2d,
    array_3d,
    boxes_from,
    poses_with_covariance,
    results,
)
from landprior_ros.perception import boxes
from landprior_ros.perception.detections import ANY_ANGLE, ANY_PLACE
from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.perception.viewpoint import LEVEL

SIGMAS = 4  # the width of a landmark's box
NORMAL_VARIANCE = np.radians(5) ** 2


def landmarks_2d(make: Make, header: Message, found: Landmarks, up: Array = LEVEL) -> Message:
    sizes = _extents(found.covariance)
    return array_2d(make, header, _results(make, found, up), found.xy, sizes, found.track)


def landmarks_3d(make: Make, header: Message, found: Landmarks, up: Array = LEVEL) -> Message:
    placed = found[_is_placed(found)]
    sizes = _extents(placed.covariance_xyz)
    return array_3d(make, header, _results(make, placed, up), sizes, placed.track)


def landmarks_from(msg_2d: Message) -> Landmarks:
    """Their names, scores and places in the image."""
    hypotheses = [detection.results[0].hypothesis for detection in msg_2d.detections]
    xyxy = boxes_from(msg_2d)
    return Landmarks(
        np.array([hypothesis.class_id for hypothesis in hypotheses], str),
        boxes.centres(xyxy),
        np.array([hypothesis.score for hypothesis in hypotheses]),
        covariance=(boxes.sizes(xyxy)[:, None] / SIGMAS) ** 2 * np.eye(2),
    )


def _results(make: Make, found: Landmarks, up: Array) -> list[Message]:
    placed = _is_placed(found)
    oriented = placed & np.isfinite(found.normal).all(axis=1)
    xyz = np.where(placed[:, None], found.xyz, np.nan)
    xyzw = np.full((len(found), 4), np.nan)
    if oriented.any():
        xyzw[oriented] = _facing(found.normal[oriented], up)
    covariance = np.tile(np.diag([ANY_PLACE] * 3 + [ANY_ANGLE] * 3), (len(found), 1, 1))
    covariance[placed, :3, :3] = found.covariance_xyz[placed]
    covariance[oriented, 3:, 3:] = NORMAL_VARIANCE * np.eye(3)
    poses = poses_with_covariance(make, xyz, xyzw, covariance)
    return results(make, found.category, found.score, poses)


def _facing(normals: Array, up: Array) -> Array:
    """The orientations whose x axis is the normal, and whose z axis is up as far as it can be."""
    left = np.cross(up, normals) + np.array([1e-9, 0, 0])  # the tiny term serves a floor
    left /= np.linalg.norm(left, axis=1, keepdims=True)
    return Rotation.from_matrix(np.stack([normals, left, np.cross(normals, left)], -1)).as_quat()


def _is_placed(found: Landmarks) -> Array:
    return np.isfinite(found.xyz.sum(axis=1) + found.covariance_xyz.sum(axis=(1, 2)))


def _extents(covariance: Array) -> Array:
    return SIGMAS * np.sqrt(covariance.diagonal(axis1=1, axis2=2))
