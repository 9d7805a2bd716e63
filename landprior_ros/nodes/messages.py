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
    for name, value in fields.items():
        # rclpy checks each number of any other sequence, which takes 100 ms an image.
        if isinstance(value, np.ndarray) and name != "covariance":
            is_bytes = value.dtype == np.uint8
            fields[name] = array.array("B", value.tobytes()) if is_bytes else value.tolist()
    cls, names, settings = _layout(kind)
    if fields.keys() != names:
        return cls(**fields)
    # A constructor first builds a default for each nested message, even for one that is given.
    message = cls.__new__(cls)
    for name, value in (*settings, *fields.items()):
        setattr(message, name, value)
    return message


@cache
def _layout(kind: str) -> tuple[Any, set[str], list[tuple[str, Any]]]:
    """A message's class, its fields' names, and what its constructor sets beside those."""
    cls = message_class(kind)
    names = set(cls.get_fields_and_field_types())
    blank = cls()
    return cls, names, [(s, getattr(blank, s)) for s in cls.__slots__ if s[1:] not in names]
