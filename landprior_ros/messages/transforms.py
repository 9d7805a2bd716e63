"""Fixed mounts as TF."""

from collections.abc import Iterable
from typing import NamedTuple

from landprior_ros.messages.common import Make, Message, geometry, header


class Mount(NamedTuple):
    """Where `child` is in `parent`."""

    parent: str
    child: str
    xyz: tuple[float, ...]
    xyzw: tuple[float, ...]


def tf_message(make: Make, stamp_ns: int, mounts: Iterable[Mount]) -> Message:
    transforms = [
        make(
            "geometry_msgs/TransformStamped",
            header=header(make, stamp_ns, mount.parent),
            child_frame_id=mount.child,
            transform=make(
                "geometry_msgs/Transform",
                translation=geometry(make, "Vector3", mount.xyz),
                rotation=geometry(make, "Quaternion", mount.xyzw),
            ),
        )
        for mount in mounts
    ]
    return make("tf2_msgs/TFMessage", transforms=transforms)


def mounts_in(message: Message) -> list[Mount]:
    mounts = []
    for stamped in message.transforms:
        t, q = stamped.transform.translation, stamped.transform.rotation
        mounts.append(
            Mount(
                stamped.header.frame_id,
                stamped.child_frame_id,
                (t.x, t.y, t.z),
                (q.x, q.y, q.z, q.w),
            )
        )
    return mounts
