"""What a Detection3DArray holds, as shapes for RViz. Each array replaces the last frame's."""

from typing import Any

import numpy as np

from landprior_ros.messages.common import Make, Message, geometry, numbers
from landprior_ros.messages.detections import NO_ROTATION, pose
from landprior_ros.messages.planning import body_velocities
from landprior_ros.perception.detections import ANY_ANGLE, Detections
from landprior_ros.perception.drawing import colour_of
from landprior_ros.perception.landmarks import Landmarks

MARKER = "visualization_msgs/Marker"
ARROW, CUBE, SPHERE, DELETE_ALL = range(4)  # its constants
ARROW_WIDTH = 0.2  # metres
POINT_SIZE = 0.06
MOVING = 0.5  # metres a second


def object_markers(make: Make, msg_3d: Message, found: Detections) -> Message:
    """`msg_3d` holds `found`, in any frame. A velocity's arrow is the way of one second."""
    placed = found[found.is_placed]
    shapes = _Shapes(make, msg_3d)
    for row, velocity in enumerate(body_velocities(placed)):
        length, _, height = size = placed.size_lwh[row]
        shapes.add(row, "box", CUBE, size, opacity=0.4)
        if np.isfinite(placed.rotation_y[row]):
            shapes.add(row, "heading", ARROW, (0.8 * length, ARROW_WIDTH, ARROW_WIDTH))
        if np.linalg.norm(velocity) > MOVING:
            roof = np.array([0, 0, height / 2])
            ends = [geometry(make, "Point", end) for end in (roof, roof + velocity)]
            shapes.add(row, "velocity", ARROW, (ARROW_WIDTH, 2 * ARROW_WIDTH, 0), points=ends)
    return shapes.message()


def landmark_markers(make: Make, msg_3d: Message, found: Landmarks) -> Message:
    """`msg_3d` holds `found`, in any frame."""
    has_size = np.isfinite(found.size_wh[found.is_placed, 0])
    shapes = _Shapes(make, msg_3d)
    for row, detection in enumerate(msg_3d.detections):
        box = numbers(detection.bbox.size, "xyz")
        size = max(POINT_SIZE, min(box) / 2)
        shapes.add(row, "landmark", SPHERE, (size,) * 3)
        if detection.results[0].pose.covariance[-1] < ANY_ANGLE / 2:
            shapes.add(row, "normal", ARROW, (4 * size, size / 3, size / 3))
        if has_size[row]:
            shapes.add(row, "box", CUBE, box, opacity=0.4)
    return shapes.message()


class _Shapes:
    """Markers, each at the pose and in the colour of one of the message's detections."""

    def __init__(self, make: Make, msg_3d: Message) -> None:
        self._make = make
        self._msg_3d = msg_3d
        origin = pose(make, (0, 0, 0), NO_ROTATION)
        self._markers = [make(MARKER, header=msg_3d.header, action=DELETE_ALL, pose=origin)]

    def add(
        self, row: int, name: str, kind: int, scale: Any, opacity: float = 1.0, **more: Any
    ) -> None:
        detection = self._msg_3d.detections[row]
        r, g, b = map(float, colour_of(detection.results[0].hypothesis.class_id))
        marker = self._make(
            MARKER,
            header=self._msg_3d.header,
            ns=name,
            id=row,
            type=kind,
            pose=detection.bbox.center,
            scale=geometry(self._make, "Vector3", scale),
            color=self._make("std_msgs/ColorRGBA", r=r, g=g, b=b, a=opacity),
            **more,
        )
        self._markers.append(marker)

    def message(self) -> Message:
        return self._make("visualization_msgs/MarkerArray", markers=self._markers)
