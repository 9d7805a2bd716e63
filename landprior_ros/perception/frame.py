"""What the pipeline is given: an image, and whatever else is known of that moment."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.errors import InputError
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.images import check_image
from landprior_ros.perception.viewpoint import LEVEL

MAX_POINTS = 10_000_000
SAME_SHAPE = 0.02  # of the ratio of width to height


class Scan(NamedTuple):
    """Points that were not taken together with the image."""

    xyz: Array  # N×3, where they are from the camera at the image's stamp
    age: float = 0.0  # seconds before the image, in which other things may have moved


@dataclass(frozen=True, eq=False)
class Frame:
    """Metres are in the camera's optical frame: x right, y down, z forward.

    `depth` and `points` may be functions, which are called after detection and only if there is a
    use for them. One that returns None or raises an InputError costs no detection.
    """

    image: Image  # H×W×3 uint8, BGR
    stamp: float | None = None  # seconds; without one it is a still, in which nothing is tracked
    camera: Camera | None = None
    pose: Array | None = None  # 4×4, from the optical frame to a fixed one whose z is up
    up: Array | None = None  # the vertical; by default the pose's, or else a level camera's
    # Metres along z, aligned with the image; NaN where there is none.
    depth: Array | Callable[[], Array | None] | None = None
    # N×3, which may hold NaN, and points that are out of view.
    points: Array | Scan | Callable[[], Array | Scan | None] | None = None
    boxes: Array | None = None  # N×4 from another detector, to be named, placed and tracked
    detections: Detections | None = None  # finished ones, in which only landmarks are looked for
    fixed_frame: str = ""  # the name of the frame that `pose` is in; another starts a new map

    def __post_init__(self) -> None:
        check_image(self.image)
        if self.stamp is not None and not np.isfinite(self.stamp):
            raise InputError(f"the stamp is {self.stamp}; give seconds")
        if self.boxes is not None and self.detections is not None:
            raise InputError("give a frame boxes or detections, not both")
        for name, checked in (("pose", _pose), ("up", _up)):
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, checked(np.asarray(given, float)))

    def read_scan(self) -> Scan | None:
        given = self.points() if callable(self.points) else self.points
        if given is None:
            return None
        xyz, age = given if isinstance(given, Scan) else Scan(given)
        return Scan(_points(np.asarray(xyz)), age)

    def read_depth(self) -> Array | None:
        given = self.depth() if callable(self.depth) else self.depth
        return None if given is None else _depth(np.asarray(given), self.size)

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
    return pose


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


def _depth(depth: Array, size: tuple[int, int]) -> Array:
    if depth.ndim != 2 or not depth.size or depth.dtype.kind != "f":
        raise InputError(f"expected depth as H×W floats in metres, got {depth.dtype} {depth.shape}")
    if abs(depth.shape[1] * size[1] / (depth.shape[0] * size[0]) - 1) > SAME_SHAPE:
        raise InputError(
            f"the depth is {depth.shape[1]}×{depth.shape[0]} and the image {size[0]}×{size[1]}; "
            "give depth that is aligned with the image"
        )
    return depth
