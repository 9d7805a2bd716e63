"""Where a camera was in the frame that 3D results are wanted in."""

from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.time import Time
from tf2_ros import Buffer, TransformException, TransformListener

from landprior_ros.errors import InputError
from landprior_ros.messages.common import LIVE_NS, Message, stamp_of
from landprior_ros.messages.transforms import Transform

PATIENCE = Duration(seconds=0.1)


class TargetFrame:
    def __init__(self, node: Node, name: str) -> None:
        self._name, self._buffer = name.lstrip("/"), Buffer()
        self._listener = TransformListener(self._buffer, node)

    def mount_of(self, header: Message) -> Transform:
        source = header.frame_id.lstrip("/")
        missing = f"no TF from {source[:80]!r} to {self._name!r}"
        try:
            latest = self._buffer.lookup_transform(self._name, source, Time())
        except TransformException as error:
            raise InputError(missing) from error
        try:
            at = Time.from_msg(header.stamp)
            patience = PATIENCE if 0 < at.nanoseconds - stamp_of(latest) < LIVE_NS else Duration()
            return Transform.of(self._buffer.lookup_transform(self._name, source, at, patience))
        except (TransformException, ValueError) as error:
            raise InputError(f"{missing} at the images' stamps; do both use one clock?") from error

    def forget(self) -> None:
        """For when time jumps back. Static transforms stay."""
        self._buffer.clear()
