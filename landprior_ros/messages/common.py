"""Pieces that all messages share.

A live node builds rclpy's classes and a bag writer builds those of rosbags. Everything here
therefore takes `make`, which builds a message from its type's name and some of its fields.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

Message = Any
Make = Callable[..., Message]  # make("geometry_msgs/Point", x=1.0)

NANOSECONDS = 1_000_000_000
LIVE_NS = NANOSECONDS // 2  # a topic that lags an image by more is not waited for


def time(make: Make, stamp_ns: int) -> Message:
    sec, nanosec = divmod(stamp_ns, NANOSECONDS)
    return make("builtin_interfaces/Time", sec=sec, nanosec=nanosec)


def header(make: Make, stamp_ns: int, frame_id: str) -> Message:
    return make("std_msgs/Header", stamp=time(make, stamp_ns), frame_id=frame_id)


def stamp_of(message: Message) -> int:
    return int(message.header.stamp.sec * NANOSECONDS + message.header.stamp.nanosec)


def nearest_to(stamp_ns: int, messages: Sequence[Message]) -> Message:
    """Of two that are as near, the later one; None if there are none."""
    return min(reversed(messages), key=lambda m: abs(stamp_of(m) - stamp_ns), default=None)


def geometry(make: Make, kind: str, values: Iterable[float]) -> Message:
    """A Point, Vector3 or Quaternion."""
    return make(f"geometry_msgs/{kind}", **dict(zip("xyzw", map(float, values), strict=False)))


def numbers(message: Message, axes: str) -> tuple[float, ...]:
    """The inverse of `geometry`."""
    return tuple(getattr(message, axis) for axis in axes)


def beside(image_topic: str, name: str) -> str:
    """The topic of this name beside an image's, as image_transport lays them out."""
    folder, slash, _ = image_topic.removesuffix("/compressed").rpartition("/")
    return f"{folder}{slash}{name}"
