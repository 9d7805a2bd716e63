"""The one type for objects in an image, found or labelled."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.perception.table import NONE, Table, column
from landprior_ros.perception.viewpoint import LEVEL, bearing, body_axes, level_axes, outer

Rows = TypeVar("Rows", bound="Detections")

# Variances: of what is not known at all, and of a road's slope under an object.
ANY_PLACE = 1e6
ANY_ANGLE = np.pi**2
TILT = np.radians(3) ** 2


@dataclass(frozen=True, eq=False)
class Detections(Table):
    """Parallel arrays with one row per object. What is not known is NaN.

    Pixels are continuous, from the top-left corner of the top-left pixel. Metres are in the
    camera's optical frame: x right, y down, z forward. Angles are KITTI's, in radians, as a
    level camera at the same place would measure them.
    """

    xyxy: Array = column(4)
    score: Array = column(default=1.0)
    alpha: Array = column()  # heading against the line of sight: 0 faces right, -π/2 away
    heading_confidence: Array = column()  # the chance that alpha is within 90° of the truth
    size_lwh: Array = column(3)  # metres
    centre_xy: Array = column(2)  # where the middle of the 3D box appears
    pixels_per_metre: Array = column()  # the image's scale at that point
    centre_xyz: Array = column(3)  # the middle of the 3D box; needs a camera
    rotation_y: Array = column()  # heading about the vertical, 0 facing right; needs a camera
    track: Array = column(default=NONE)  # the same in every frame; needs a tracker
    # The rest is filled in by the pipeline.
    up: Array = column(3, default=LEVEL)  # the vertical that it stands along, as a unit vector
    covariance_xyz: Array = column(3, 3)  # of centre_xyz, in metres²
    yaw_variance: Array = column()  # of rotation_y, in radians²
    range_points: Array = column(default=0)  # of a scan or depth image, that it was fitted to
    velocity_xyz: Array = column(3)  # metres a second; needs a second sighting
    covariance_velocity: Array = column(3, 3)
    parent: Array = column(default="")  # for a taught kind, the name that it had without teaching

    @property
    def known_name(self) -> Array:
        """Each one's name, or for a taught kind its parent's."""
        return np.where(self.parent == "", self.category, self.parent)

    def is_a(self, *names: str) -> Array:
        """Which rows have one of these names, or are a kind of what has."""
        return self.named(*names) | Table(self.parent).named(*names)

    @property
    def is_placed(self) -> Array:
        """Which rows have a place and a size in 3D."""
        return np.isfinite(self.centre_xyz + self.size_lwh).all(axis=1)

    @property
    def has_cuboid(self) -> Array:
        """Which rows have a whole 3D box: place, size and heading."""
        return self.is_placed & np.isfinite(self.rotation_y)

    @property
    def axes(self) -> Array:
        """N×3×3 rotations from each body (x forward, y left, z up) to the optical frame.

        An object with a place but no heading faces away, and one with a heading but no place is
        posed as if it were straight ahead. With neither, its axes are NaN.
        """
        away = bearing(self.centre_xyz, self.up) - np.pi / 2
        stand_in = np.where(np.isfinite(away), away, self.alpha)
        heading = np.where(np.isfinite(self.rotation_y + away), self.rotation_y, stand_in)
        return level_axes(self.up) @ body_axes(heading)

    @property
    def orientation(self) -> Array:
        """`axes` as N×4 quaternions: x, y, z, w."""
        from scipy.spatial.transform import Rotation  # slow to import, and few commands need it

        axes = self.axes
        known = np.isfinite(axes).all(axis=(1, 2))
        xyzw = np.full((len(self), 4), np.nan)
        if known.any():
            xyzw[known] = Rotation.from_matrix(axes[known]).as_quat()
        return xyzw

    @property
    def pose_covariance(self) -> Array:
        """N×6×6, as ROS orders it: position, then rotation about x, y and z. Unknown is large."""
        known = np.isfinite(self.covariance_xyz).all(axis=(1, 2), keepdims=True)
        yaw = np.where(np.isfinite(self.alpha), ANY_ANGLE / 4, ANY_ANGLE)
        yaw = np.where(np.isfinite(self.yaw_variance), self.yaw_variance, yaw)
        vertical = outer(self.up)
        covariance = np.zeros((len(self), 6, 6))
        covariance[:, :3, :3] = np.where(known, self.covariance_xyz, ANY_PLACE * np.eye(3))
        covariance[:, 3:, 3:] = yaw[:, None, None] * vertical + TILT * (np.eye(3) - vertical)
        return covariance
