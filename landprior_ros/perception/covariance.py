"""The covariance of what a camera alone says of an object's place and heading."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.model.uncertainty import ErrorModel
from landprior_ros.perception import boxes
from landprior_ros.perception.detections import ANY_ANGLE, Detections
from landprior_ros.perception.viewpoint import is_sideways, sight_axes

PIXEL_ERROR = 1.5  # of where an object's middle appears
BORDER = 0.1  # of a box's size: this close to the image's edge, it is cut off
BARELY_CUT_OFF = 0.3
# Of a cut-off object's error in range: the shares that go to the side, and up.
CUT_OFF_ACROSS = 0.3
CUT_OFF_VERTICAL = 0.12
SURE = 0.9  # the heading confidence from which the 90% interval leaves out the reverse


class Visibility(NamedTuple):
    cut_off: Array  # by the image's edge: 0, or BARELY_CUT_OFF plus the share that is missing
    hidden: Array  # the share of the box that nearer objects' boxes cover

    @classmethod
    def of(cls, objects: Detections, size: tuple[int, int]) -> "Visibility":
        xyxy = objects.xyxy
        room = np.minimum(xyxy[:, :2], size - xyxy[:, 2:])
        at_edge = (room < BORDER * boxes.sizes(xyxy) + 1).any(axis=1)
        # A box that is narrower than its object would be at that heading has lost the rest.
        sizes = np.maximum(boxes.sizes(xyxy), 1)
        wide, high = np.where(is_sideways(objects.up)[:, None], sizes[:, ::-1], sizes).T
        length, width, height = objects.size_lwh.T
        breadth = length * np.abs(np.cos(objects.alpha)) + width * np.abs(np.sin(objects.alpha))
        missing = np.nan_to_num(1 - wide / high * height / breadth, nan=0.5).clip(0)
        cut_off = at_edge * (BARELY_CUT_OFF + missing)
        hidden = (boxes.coverage(xyxy, xyxy) * in_front(objects)).sum(axis=1)
        return cls(cut_off, np.minimum(hidden, 1))


def in_front(objects: Detections) -> Array:
    """N×N: whether the column's object is nearer than the row's."""
    distance = np.linalg.norm(objects.centre_xyz, axis=1)
    return distance < distance[:, None]


def deviations(objects: Detections, visibility: Visibility, errors: ErrorModel) -> Array:
    """N×4: metres along the line of sight, to its left and above it, and radians of yaw."""
    distance = np.linalg.norm(objects.centre_xyz, axis=1)
    length, _, height = objects.size_lwh.T
    growth = 1 + errors.low_score * (1 - objects.score) + errors.hidden * visibility.hidden
    pixels = PIXEL_ERROR / objects.pixels_per_metre
    cut = errors.cut_off * length * visibility.cut_off
    terms = [
        [growth * errors.range * distance, errors.range_margin * distance, cut],
        [growth * errors.across * height, pixels, CUT_OFF_ACROSS * cut],
        [growth * errors.vertical * height, pixels, CUT_OFF_VERTICAL * cut],
        [growth * errors.yaw, 0 * cut, errors.cut_off_yaw * visibility.cut_off],
    ]
    return np.linalg.norm(terms, axis=1).T


def with_covariance(objects: Detections, size: tuple[int, int], errors: ErrorModel) -> Detections:
    """In an image of this width and height. What has no place gets only the yaw's variance."""
    sigmas = deviations(objects, Visibility.of(objects, size), errors.for_camera(size))
    variances = (errors.factor_for(size) * sigmas) ** 2
    axes = sight_axes(objects.centre_xyz, objects.up)
    # An object that faces some other way than it is posed has its middle elsewhere, too.
    turned = np.where(np.isnan(objects.alpha), np.ptp(objects.size_lwh[:, :2], axis=1) / 4, 0)
    variances[:, 0] += turned**2
    covariance = (axes * variances[:, None, :3]) @ axes.swapaxes(1, 2)
    yaw_variance = np.where(np.isfinite(objects.alpha), variances[:, 3], np.nan)
    return replace(objects, covariance_xyz=covariance, yaw_variance=yaw_variance)


def with_reversal(objects: Detections) -> Detections:
    """Widen the yaw's variance by the chance that front was taken for back."""
    doubt = np.nan_to_num(SURE - objects.heading_confidence).clip(0)
    return replace(objects, yaw_variance=objects.yaw_variance + ANY_ANGLE * doubt)
