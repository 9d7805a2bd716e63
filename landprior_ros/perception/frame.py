"""What the pipeline is given: an image, and whatever else is known of that moment."""

from dataclasses import dataclass

import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.errors import InputError
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.images import check_image
from landprior_ros.perception.viewpoint import LEVEL

MAX_POINTS = 10_000_000


@dataclass(frozen=True, eq=False)
class Frame:
    """Metres are in the camera's optical frame: x right, y down, z forward."""

    image: Image  # H×W×3 uint8, BGR
    stamp: float | None = None  # seconds; without one it is a still, in which nothing is tracked
    camera: Camera | None = None
    pose: Array | None = None  # 4×4, from the optical frame to a fixed one whose z is up
    up: Array | None = None  # the vertical; by default the pose's, or else a level camera's
    depth: Array | None = None  # metres along z, aligned with the image; NaN where there is none
    points: Array | None = None  # N×3, a scan; it may hold NaN, and points that are out of view
    boxes: Array | None = None  # N×4 from another detector, to be named, placed and tracked
    detections: Detections | None = None  # finished ones, in which only landmarks are looked for

    def __post_init__(self) -> None:
        check_image(self.image)
        if self.stamp is not None and not np.isfinite(self.stamp):
            raise InputError(f"the stamp is {self.stamp}; give seconds")
        if self.boxes is not None and self.detections is not None:
            raise InputError("give a frame boxes or detections, not both")
        for name, checked in (("pose", _pose), ("up", _up), ("points", _points), ("depth", _depth)):
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, checked(np.asarray(given)))

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.image.shape[1], self.image.shape[0]

    @property
    def vertical(self) -> Array:
        """Up, as far as it is known."""
        if self.up is not None:
            return self.up
        return LEVEL if self.pose is None else self.pose[2, :3]


def _pose(pose: Array) -> Array:
    if pose.shape != (4, 4) or not np.isfinite(pose).all():
        raise InputError("the pose must be a 4×4 matrix of finite numbers")
    rotation = pose[:3, :3]
    rigid = np.abs(rotation @ rotation.T - np.eye(3)).max() < 1e-2 and np.linalg.det(rotation) > 0
    if not rigid or np.abs(pose[3] - (0, 0, 0, 1)).max() > 1e-6:
        raise InputError("the pose must hold a rotation, a translation, and a last row of 0 0 0 1")
    return pose.astype(float)


def _up(up: Array) -> Array:
    if up.shape != (3,) or not 0 < np.linalg.norm(up) < np.inf:
        raise InputError("up must be a direction x, y, z; (0, -1, 0) is a level camera's")
    return up / np.linalg.norm(up)


def _points(points: Array) -> Array:
    if points.ndim != 2 or points.shape[1] < 3 or points.dtype.kind != "f":
        raise InputError(f"expected points as N×3 floats, got {points.dtype} {points.shape}")
    if len(points) > MAX_POINTS:
        raise InputError(f"the scan has {len(points):,} points; the limit is {MAX_POINTS:,}")
    return points[:, :3]


def _depth(depth: Array) -> Array:
    if depth.ndim != 2 or not depth.size or depth.dtype.kind != "f":
        raise InputError(f"expected depth as H×W floats in metres, got {depth.dtype} {depth.shape}")
    return depth
