"""What a Detection3DArray holds, as shapes for RViz."""

from collections.abc import Callable, Iterator

from landprior_ros.messages.common import Make, Message, geometry, numbers
from landprior_ros.messages.detections import NO_ROTATION, pose
from landprior_ros.perception.drawing import colour_of

ARROW, CUBE, SPHERE, DELETE_ALL = 0, 1, 2, 3  # visualization_msgs/Marker's constants
ARROW_WIDTH, POINT_SIZE = 0.2, 0.06  # metres

Shape = tuple[str, int, tuple[float, ...], float]  # namespace, type, scale and opacity


def object_shapes(detection: Message) -> Iterator[Shape]:
    size = numbers(detection.bbox.size, "xyz")
    yield "box", CUBE, size, 0.4
    yield "heading", ARROW, (0.8 * size[0], ARROW_WIDTH, ARROW_WIDTH), 1.0


def landmark_shapes(detection: Message) -> Iterator[Shape]:
    size = max(POINT_SIZE, min(numbers(detection.bbox.size, "xyz")) / 2)
    yield "landmark", SPHERE, (size,) * 3, 1.0
    if detection.results[0].pose.covariance[-1] < 1:  # it has an orientation
        yield "normal", ARROW, (4 * size, size / 3, size / 3), 1.0


def markers(make: Make, solid: Message, shapes: Callable[[Message], Iterator[Shape]]) -> Message:
    """They replace the last frame's."""
    kind, header = "visualization_msgs/Marker", solid.header
    entries = [
        make(kind, header=header, action=DELETE_ALL, pose=pose(make, (0, 0, 0), NO_ROTATION))
    ]
    for index, detection in enumerate(solid.detections):
        r, g, b = map(float, colour_of(detection.results[0].hypothesis.class_id))
        entries += [
            make(
                kind,
                header=header,
                ns=name,
                id=index,
                type=form,
                pose=detection.bbox.center,
                scale=geometry(make, "Vector3", scale),
                color=make("std_msgs/ColorRGBA", r=r, g=g, b=b, a=opacity),
            )
            for name, form, scale, opacity in shapes(detection)
        ]
    return make("visualization_msgs/MarkerArray", markers=entries)
