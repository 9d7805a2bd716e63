"""The one type for objects in an image, found or labelled."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.perception.table import NONE, Table, column

Rows = TypeVar("Rows", bound="Detections")


@dataclass(frozen=True, eq=False)
class Detections(Table):
    """Parallel arrays with one row per object. What is not known is NaN.

    Pixels are continuous, from the top-left corner of the top-left pixel. Metres are in the
    camera's optical frame: x right, y down, z forward. Angles are KITTI's, in radians.
    """

    xyxy: Array = column(4)
    score: Array = column(default=1.0)
    alpha: Array = column()  # heading against the line of sight: 0 faces right, -π/2 away
    heading_confidence: Array = column()  # the chance that alpha is within 90° of the truth
    size_lwh: Array = column(3)  # metres
    centre_xy: Array = column(2)  # where the middle of the 3D box appears
    pixels_per_metre: Array = column()  # the image's scale at that point
    centre_xyz: Array = column(3)  # the middle of the 3D box; needs a camera
    rotation_y: Array = column()  # heading about the camera's y axis, 0 facing +x; needs a camera
    track: Array = column(default=NONE)  # the same in every frame; needs a tracker

    @property
    def has_cuboid(self) -> Array:
        """Which rows have a whole 3D box: place, size and heading."""
        return np.isfinite(np.c_[self.centre_xyz, self.size_lwh, self.rotation_y]).all(axis=1)
