"""rclpy's message classes, behind the `make` that `landprior_ros.messages` builds with."""

import array
from functools import cache
from typing import Any

import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosidl_runtime_py.utilities import get_message

from landprior_ros.messages.common import Message

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
message_class = cache(get_message)


def make(kind: str, /, **fields: Any) -> Message:
    return message_class(kind)(**{name: _native(value) for name, value in fields.items()})


def _native(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    # rclpy checks anything but an array.array byte by byte, which takes 100 ms an image.
    return array.array("B", value.tobytes()) if value.dtype == np.uint8 else value.tolist()
