"""Landmarks as vision_msgs, and their map also as TF."""

import re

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
from landprior_ros.messages.transforms import Transform
from landprior_ros.perception import boxes
from landprior_ros.perception.detections import ANY_ANGLE, ANY_PLACE
from landprior_ros.perception.extents import assumed_axes
from landprior_ros.perception.landmark_map import LandmarkMap
from landprior_ros.perception.landmarks import NORMAL_ERROR, Landmarks
from landprior_ros.perception.table import NONE
from landprior_ros.perception.viewpoint import LEVEL

SIGMAS = 4  # the width of a landmark's box, where it has no size


def landmarks_2d(make: Make, header: Message, found: Landmarks, up: Array = LEVEL) -> Message:
    sizes = np.where(np.isnan(found.size_xy), _spans(found.covariance), found.size_xy)
    return array_2d(make, header, _in_camera(make, found, up), found.xy, sizes, _ids(found))


def landmarks_3d(make: Make, header: Message, found: Landmarks, up: Array = LEVEL) -> Message:
    placed = found[found.is_placed]
    axes = assumed_axes(placed.normal, up)
    sizes = _sizes(placed, axes)
    # Without a normal, the box lies along the camera's axes.
    upright = (np.abs(axes) @ sizes[..., None])[..., 0]
    upright = np.where(np.isnan(placed.size_wh[:, :1]), _spans(placed.covariance_xyz), upright)
    sizes = np.where(np.isnan(placed.normal), upright, sizes)
    return array_3d(make, header, _in_camera(make, placed, up), sizes, _ids(placed))


def landmark_map(make: Make, header: Message, known: LandmarkMap) -> Message:
    """`header` names the fixed frame."""
    hypotheses = _results(make, known, known.xyz, known.orientation)
    return array_3d(make, header, hypotheses, _sizes(known, known.axes), known.id)


def landmark_transforms(known: LandmarkMap, fixed_frame: str, prefix: str = "") -> list[Transform]:
    """A frame for each, such as `light_switch_3`."""
    names = (re.sub(r"\W", "_", f"{c}_{n}") for c, n in zip(known.category, known.id, strict=True))
    return [
        Transform(fixed_frame, prefix + name, tuple(xyz), tuple(xyzw))
        for name, xyz, xyzw in zip(names, known.xyz, known.orientation, strict=True)
    ]


def landmarks_from(msg_2d: Message) -> Landmarks:
    """Their names, scores and places in the image, for drawing: each box is taken for ±2σ."""
    hypotheses = [detection.results[0].hypothesis for detection in msg_2d.detections]
    xyxy = boxes_from(msg_2d)
    return Landmarks(
        np.array([hypothesis.class_id for hypothesis in hypotheses], str),
        boxes.centres(xyxy),
        np.array([hypothesis.score for hypothesis in hypotheses]),
        covariance=(boxes.sizes(xyxy)[:, None] / SIGMAS) ** 2 * np.eye(2),
    )


def _ids(found: Landmarks) -> Array:
    """An object's part goes by its object's id."""
    return np.where(found.box_index == NONE, found.id, found.track)


def _in_camera(make: Make, found: Landmarks, up: Array) -> list[Message]:
    oriented = found.is_placed & np.isfinite(found.normal).all(axis=1)
    xyzw = np.full((len(found), 4), np.nan)
    if oriented.any():
        xyzw[oriented] = Rotation.from_matrix(assumed_axes(found.normal[oriented], up)).as_quat()
    return _results(make, found, np.where(found.is_placed[:, None], found.xyz, np.nan), xyzw)


def _results(make: Make, found: Landmarks | LandmarkMap, xyz: Array, xyzw: Array) -> list[Message]:
    placed = np.isfinite(xyz).all(axis=1)
    oriented = placed & np.isfinite(found.normal).all(axis=1)
    covariance = np.tile(np.diag([ANY_PLACE] * 3 + [ANY_ANGLE] * 3), (len(found), 1, 1))
    covariance[placed, :3, :3] = found.covariance_xyz[placed]
    variance = np.fmax(found.normal_variance[oriented], NORMAL_ERROR**2)
    covariance[oriented, 3:, 3:] = variance[:, None, None] * np.eye(3)
    poses = poses_with_covariance(make, xyz, xyzw, covariance)
    return results(make, found.category, found.score, poses)


def _sizes(placed: Landmarks | LandmarkMap, axes: Array) -> Array:
    """Along the surface's axes: the uncertainty across it, and then the width and height."""
    sizes = _spans(axes.swapaxes(1, 2) @ placed.covariance_xyz @ axes)
    sizes[:, 1:] = np.where(np.isnan(placed.size_wh), sizes[:, 1:], placed.size_wh)
    return sizes


def _spans(covariance: Array) -> Array:
    return SIGMAS * np.sqrt(np.abs(covariance.diagonal(axis1=1, axis2=2)))
