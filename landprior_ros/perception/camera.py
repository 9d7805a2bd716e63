"""The camera model: between pixels and metres."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.perception.detections import Rows
from landprior_ros.perception.viewpoint import bearing, level_axes, wrap

# Calibrations put (0, 0) at the middle of the top-left pixel; we put it at the corner.
HALF_PIXEL = 0.5
NO_MOTION = np.zeros(3)
STEEP = np.tan(np.radians(30))  # from higher up, an object shows its top rather than its height


@dataclass(frozen=True, eq=False)
class Camera:
    """A calibration as OpenCV, ROS and KITTI write it."""

    matrix: Array  # 3×3
    distortion: Array = field(default_factory=lambda: np.zeros(0))  # none for rectified images
    fisheye: bool = False  # `distortion` is the equidistant model's
    origin: Array = field(default_factory=lambda: np.zeros(3))  # in the rig's reference camera

    def __post_init__(self) -> None:
        if not np.isfinite(np.r_[self.matrix.ravel(), self.distortion, self.origin]).all():
            raise InputError("the calibration holds a value that is not a finite number")
        if min(self.matrix[0, 0], self.matrix[1, 1]) <= 0:
            raise InputError("the calibration has no focal length; calibrate the camera")

    @classmethod
    def from_projection(cls, projection: Array) -> "Camera":
        """From a rectified 3×4 matrix, whose last column is the offset from the rig's reference."""
        camera = cls(projection[:, :3])
        return replace(camera, origin=-np.linalg.lstsq(camera.matrix, projection[:, 3], None)[0])

    def rays(self, xy: Array) -> Array:
        """N×3 points at z = 1 that appear at these pixels."""
        pixels = xy - HALF_PIXEL
        flat: Array
        if not (len(xy) and self._distorts):
            flat = (pixels - self.matrix[:2, 2]) / self.matrix.diagonal()[:2]
        elif self.fisheye:
            flat = cv2.fisheye.undistortPoints(pixels[:, None], self.matrix, self.distortion)
        else:
            until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-4)
            same = np.eye(3)
            flat = cv2.undistortPointsIter(pixels, self.matrix, self.distortion, same, same, until)
        return np.c_[flat.reshape(-1, 2), np.ones(len(xy))]

    def project(self, xyz: Array) -> Array:
        """The pixels of N×3 points. Those not in front of the camera give NaN."""
        points = np.where(xyz[:, 2:] > 0, xyz, np.nan)
        if len(xyz) and self._distorts:
            model = cv2.fisheye.projectPoints if self.fisheye else cv2.projectPoints
            pixels = model(points[:, None], NO_MOTION, NO_MOTION, self.matrix, self.distortion)[0]
        else:
            pixels = points[:, :2] / points[:, 2:] * self.matrix.diagonal()[:2] + self.matrix[:2, 2]
        return pixels.reshape(-1, 2) + HALF_PIXEL

    def locate(self, objects: Rows) -> Rows:
        """Add the place and heading in 3D to objects as a detector sees them, upright."""
        up = objects.up
        half_metre = objects.pixels_per_metre[:, None] / 2 * level_axes(up)[:, 1::-1, 0] * [-1, 1]
        pixels = objects.centre_xy + np.array([0, -1, 1])[:, None, None] * half_metre
        with np.errstate(divide="ignore", invalid="ignore"):  # where a lens model has no inverse
            rays = self.rays(pixels.reshape(-1, 2)).reshape(3, -1, 3)
            # The metre stands in an upright plane, which leans back for an object far below.
            rise = (rays[0] * up).sum(axis=1, keepdims=True)
            ahead = rays[0] - rise * up
            lean = np.maximum(np.abs(rise) - STEEP * np.linalg.norm(ahead, axis=1)[:, None], 0)
            normal = ahead + np.sign(rise) * lean * up
            middle, top, bottom = rays / (rays * normal).sum(axis=-1, keepdims=True)
            centres = middle / np.linalg.norm(bottom - top, axis=1, keepdims=True)
        rotation_y = wrap(objects.alpha + bearing(rays[0], up))
        return replace(objects, centre_xyz=centres, rotation_y=rotation_y)

    def observe(self, objects: Rows) -> Rows:
        """The inverse of `locate`: add how objects that are known in 3D appear."""
        centres = objects.centre_xyz
        metre = self.project(centres + objects.up / 2) - self.project(centres - objects.up / 2)
        scale = np.linalg.norm(metre, axis=1)
        return replace(objects, centre_xy=self.project(centres), pixels_per_metre=scale)

    @property
    def _distorts(self) -> bool:
        return self.fisheye or bool(self.distortion.any())
