"""Message classes for bags, with no ROS installed."""

from functools import cache
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from landprior_ros.messages.common import Message

# The fields of vision_msgs 4, which rosbags does not ship. A test compares them with ROS's own.
VISION_MSGS = {
    "Point2D": "float64 x; float64 y",
    "Pose2D": "Point2D position; float64 theta",
    "BoundingBox2D": "Pose2D center; float64 size_x; float64 size_y",
    "BoundingBox3D": "geometry_msgs/Pose center; geometry_msgs/Vector3 size",
    "ObjectHypothesis": "string class_id; float64 score",
    "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis; "
    "geometry_msgs/PoseWithCovariance pose",
    "Detection2D": "std_msgs/Header header; ObjectHypothesisWithPose[] results; "
    "BoundingBox2D bbox; string id",
    "Detection3D": "std_msgs/Header header; ObjectHypothesisWithPose[] results; "
    "BoundingBox3D bbox; string id",
    "Detection2DArray": "std_msgs/Header header; Detection2D[] detections",
    "Detection3DArray": "std_msgs/Header header; Detection3D[] detections",
}
# What video transports record.
VIDEO_MSGS = {
    "foxglove_msgs/msg/CompressedVideo": "builtin_interfaces/Time timestamp; string frame_id; "
    "uint8[] data; string format",
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket": "std_msgs/Header header; int32 width; "
    "int32 height; string encoding; uint64 pts; uint8 flags; bool is_bigendian; uint8[] data",
}


@cache
def typestore() -> Typestore:
    store = get_typestore(Stores.ROS2_JAZZY)
    vision = {f"vision_msgs/msg/{name}": fields for name, fields in VISION_MSGS.items()}
    for name, fields in (vision | VIDEO_MSGS).items():
        store.register(get_types_from_msg(fields.replace("; ", "\n"), name))
    return store


def make(kind: str, /, **fields: Any) -> Message:
    """As with rclpy, fields that are left out are zero or empty."""
    name = kind if "/msg/" in kind else kind.replace("/", "/msg/")
    for field, (node, detail) in typestore().fielddefs[name][1]:
        if field not in fields:
            fields[field] = _blank(node, detail)
    return typestore().types[name](**fields)


def _blank(node: Nodetype, detail: Any) -> Any:
    if node == Nodetype.NAME:
        return make(detail)
    if node == Nodetype.BASE:
        return "" if detail[0] == "string" else 0
    (element_node, element), length = detail
    count = length if node == Nodetype.ARRAY else 0
    return np.zeros(count, element[0]) if element_node == Nodetype.BASE else []
