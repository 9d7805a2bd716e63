"""A node's view of TF."""

import re
import time

from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.time import Time
from tf2_geometry_msgs import do_transform_pose_with_covariance_stamped
from tf2_ros import Buffer, TransformException, TransformListener

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.messages.common import LIVE_NS, Message, header, stamp_of
from landprior_ros.messages.transforms import Transform
from landprior_ros.nodes.messages import make

TIMEOUT = Duration(seconds=0.1)  # for a transform that is only just behind the image
RETRY_SECONDS = 1.0  # after waiting in vain, so that a lagging TF does not slow every frame down
LINK = re.compile(r"Frame (.*) exists with parent (.*)\.\n")


class TfBuffer:
    def __init__(self, node: Node | None) -> None:
        """Without a node it stays empty, and costs nothing."""
        self._buffer = Buffer()
        self._listener = TransformListener(self._buffer, node) if node else None
        self._wait_after: dict[str, float] = {}  # by parent

    def stamped(self, parent: str, child: str, stamp_ns: int, wait: bool = True) -> Message:
        """The TransformStamped from the child's points to the parent's."""
        parent = parent.lstrip("/")
        child = child.lstrip("/")
        missing = f"no TF from {child[:80]!r} to {parent[:80]!r}"
        if not (parent and child and self._buffer.can_transform(parent, child, Time())):
            raise InputError(missing)
        timeout = Duration()
        try:
            lag_ns = stamp_ns - stamp_of(self._buffer.lookup_transform(parent, child, Time()))
            if wait and 0 < lag_ns < LIVE_NS and time.monotonic() > self._wait_after.get(parent, 0):
                timeout = TIMEOUT
            at = Time(nanoseconds=max(stamp_ns, 0))
            return self._buffer.lookup_transform(parent, child, at, timeout)
        except TransformException as error:
            if timeout is TIMEOUT:
                self._wait_after[parent] = time.monotonic() + RETRY_SECONDS
            raise InputError(f"{missing} at the images' stamps; do both use one clock?") from error

    def lookup(self, parent: str, child: str, stamp_ns: int, wait: bool = True) -> Array | None:
        """The same as a 4×4 matrix, or None."""
        try:
            return Transform.of(self.stamped(parent, child, stamp_ns, wait)).matrix
        except InputError:
            return None

    def ancestors(self, frame: str) -> list[str]:
        """Its parent first."""
        parents = dict(LINK.findall(self._buffer.all_frames_as_string()))
        names = [frame.lstrip("/")]
        while names[-1] in parents:
            names.append(parents.pop(names[-1]))
        return names[1:]

    def forget(self) -> None:
        """For when time jumps back. Static transforms stay."""
        self._buffer.clear()


def move_detections(msg_3d: Message, transform: Message) -> None:
    """Change a Detection3DArray from the transform's child frame to its parent."""
    msg_3d.header = header(make, stamp_of(msg_3d), transform.header.frame_id)
    for detection in msg_3d.detections:
        [result] = detection.results
        result.pose = _moved(result.pose, transform)
        detection.bbox.center = result.pose.pose
        detection.header = msg_3d.header


def move_odometry(odometry: Message, transform: Message) -> None:
    """Likewise. Its twist is along the body's own axes, and stays."""
    odometry.header = header(make, stamp_of(odometry), transform.header.frame_id)
    odometry.pose = _moved(odometry.pose, transform)


def _moved(pose: Message, transform: Message) -> Message:
    stamped = PoseWithCovarianceStamped(pose=pose)
    return do_transform_pose_with_covariance_stamped(stamped, transform).pose
