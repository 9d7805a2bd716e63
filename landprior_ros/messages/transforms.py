"""TF: its messages, and what a frame needs of it, for live nodes and bags alike."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.messages.common import Make, Message, geometry, header, numbers

# REP 105's names. Both have z up.
FIXED_FRAME = "odom"
BASE_FRAME = "base_link"
FIXED_WORDS = {"odom", "map", "world"}
BASE_NAME = re.compile(r"base_(link|footprint)$")
# Between the stamps of an image and its scan: half a turn of a 10 Hz LiDAR, or a turn and a half
# where TF tells how the robot moved meanwhile.
SCAN_SLOP_NS = 50_000_000
COMPENSATED_SLOP_NS = 150_000_000

# From a parent, a child and a stamp, the 4×4 matrix that takes the child's points to the parent.
Lookup = Callable[[str, str, int], Array | None]


class Transform(NamedTuple):
    """Where `child` is in `parent`."""

    parent: str
    child: str
    xyz: tuple[float, ...]
    xyzw: tuple[float, ...]

    @classmethod
    def of(cls, stamped: Message) -> "Transform":
        """From a TransformStamped."""
        xyz = numbers(stamped.transform.translation, "xyz")
        xyzw = numbers(stamped.transform.rotation, "xyzw")
        return cls(stamped.header.frame_id, stamped.child_frame_id, xyz, xyzw)

    @classmethod
    def from_matrix(cls, parent: str, child: str, matrix: Array) -> "Transform":
        xyzw = Rotation.from_matrix(matrix[:3, :3]).as_quat()
        return cls(parent, child, tuple(matrix[:3, 3]), tuple(xyzw))

    @property
    def matrix(self) -> Array:
        """4×4, from the child's points to the parent's."""
        matrix = np.eye(4)
        matrix[:3, :3] = Rotation.from_quat(self.xyzw).as_matrix()
        matrix[:3, 3] = self.xyz
        return matrix


def fixed_and_base(ancestors: Sequence[str]) -> tuple[str, str]:
    """The nearest of a frame's ancestors that are named as REP 105's are, with any prefix."""
    fixed = (name for name in ancestors if FIXED_WORDS & set(re.split("[/_]", name.lower())))
    base = (name for name in ancestors if BASE_NAME.search(name))
    return next(fixed, FIXED_FRAME), next(base, BASE_FRAME)


def pose_and_up(
    lookup: Lookup, camera: str, stamp_ns: int, fixed: str = FIXED_FRAME, base: str = BASE_FRAME
) -> tuple[Array | None, Array | None]:
    """A `Frame`'s. Without a pose in the fixed frame, the robot's base is taken to be level."""
    in_fixed = lookup(fixed, camera, stamp_ns)
    in_level = lookup(base, camera, stamp_ns) if in_fixed is None else in_fixed
    return in_fixed, None if in_level is None else in_level[2, :3]


def scan_to_camera(
    lookup: Lookup, scan: str, scan_ns: int, camera: str, stamp_ns: int, fixed: str = FIXED_FRAME
) -> Array:
    """The 4×4 matrix from the frame `scan` at its own stamp, to `camera` at the image's."""
    apart_ns = abs(scan_ns - stamp_ns)
    if 0 < apart_ns <= COMPENSATED_SLOP_NS:
        then = lookup(fixed, scan, scan_ns)
        now = lookup(fixed, camera, stamp_ns)
        if then is not None and now is not None:
            return np.linalg.solve(now, then)
    if apart_ns > SCAN_SLOP_NS:
        raise InputError(
            f"no scan is within {SCAN_SLOP_NS // 10**6} ms of its image, "
            f"or within {COMPENSATED_SLOP_NS // 10**6} ms with TF to {fixed!r}"
        )
    if scan.lstrip("/") == camera.lstrip("/"):
        return np.eye(4)
    if (matrix := lookup(camera, scan, stamp_ns)) is None:
        raise InputError(f"no TF from {scan[:80]!r} to {camera[:80]!r}")
    return matrix


def transform_stamped(make: Make, stamp_ns: int, transform: Transform) -> Message:
    return make(
        "geometry_msgs/TransformStamped",
        header=header(make, stamp_ns, transform.parent),
        child_frame_id=transform.child,
        transform=make(
            "geometry_msgs/Transform",
            translation=geometry(make, "Vector3", transform.xyz),
            rotation=geometry(make, "Quaternion", transform.xyzw),
        ),
    )


def tf_message(make: Make, stamp_ns: int, transforms: Iterable[Transform]) -> Message:
    stamped = [transform_stamped(make, stamp_ns, transform) for transform in transforms]
    return make("tf2_msgs/TFMessage", transforms=stamped)
