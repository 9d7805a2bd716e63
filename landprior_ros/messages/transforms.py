"""Transforms as TF, and 3D results in other frames."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from landprior_ros.messages.common import Make, Message, geometry, header, numbers, stamp_of
from landprior_ros.messages.detections import pose


class Transform(NamedTuple):
    """Where `child` is in `parent`."""

    parent: str
    child: str
    xyz: tuple[float, ...]
    xyzw: tuple[float, ...]

    @classmethod
    def of(cls, stamped: Message) -> "Transform":
        """From a TransformStamped."""
        motion = stamped.transform
        xyz, xyzw = numbers(motion.translation, "xyz"), numbers(motion.rotation, "xyzw")
        return cls(stamped.header.frame_id, stamped.child_frame_id, xyz, xyzw)


def tf_message(make: Make, stamp_ns: int, transforms: Iterable[Transform]) -> Message:
    stamped = [
        make(
            "geometry_msgs/TransformStamped",
            header=header(make, stamp_ns, transform.parent),
            child_frame_id=transform.child,
            transform=make(
                "geometry_msgs/Transform",
                translation=geometry(make, "Vector3", transform.xyz),
                rotation=geometry(make, "Quaternion", transform.xyzw),
            ),
        )
        for transform in transforms
    ]
    return make("tf2_msgs/TFMessage", transforms=stamped)


def move_into(make: Make, solid: Message, transform: Transform) -> None:
    """Change a Detection3DArray from the transform's child frame to its parent."""
    from scipy.spatial.transform import Rotation  # slow to import, and most nodes never need it

    turn = Rotation.from_quat(transform.xyzw)
    both = np.kron(np.eye(2), turn.as_matrix())
    solid.header = header(make, stamp_of(solid), transform.parent)
    for detection in solid.detections:
        own = detection.results[0].pose
        xyz = turn.apply(numbers(own.pose.position, "xyz")) + transform.xyz
        xyzw = (turn * Rotation.from_quat(numbers(own.pose.orientation, "xyzw"))).as_quat()
        own.pose = detection.bbox.center = pose(make, xyz, xyzw)
        own.covariance = (both @ np.reshape(own.covariance, (6, 6)) @ both.T).ravel()
        detection.header = solid.header
