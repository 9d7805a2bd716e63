"""3D boxes and headings for RViz."""

from landprior_ros.messages.common import Make, Message, geometry
from landprior_ros.messages.detections import NO_ROTATION, poses
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.drawing import colour_of

ARROW, CUBE, DELETE_ALL = 0, 1, 3  # visualization_msgs/Marker's constants
ARROW_WIDTH = 0.2  # metres


def markers(make: Make, header: Message, found: Detections) -> Message:
    """A translucent box and an arrow for each object, in place of the last frame's."""
    nowhere = make("geometry_msgs/Pose", orientation=geometry(make, "Quaternion", NO_ROTATION))
    shapes = [make("visualization_msgs/Marker", header=header, action=DELETE_ALL, pose=nowhere)]
    solid = found[found.has_cuboid]
    for index, pose in enumerate(poses(make, solid)):
        size, (r, g, b) = solid.size_lwh[index], colour_of(solid.category[index])
        arrow = (0.8 * size[0], ARROW_WIDTH, ARROW_WIDTH)
        for name, kind, scale, opacity in (
            ("box", CUBE, size, 0.4),
            ("heading", ARROW, arrow, 1.0),
        ):
            shape = make(
                "visualization_msgs/Marker",
                header=header,
                ns=name,
                id=index,
                type=kind,
                pose=pose,
                scale=geometry(make, "Vector3", scale),
                color=make("std_msgs/ColorRGBA", r=float(r), g=float(g), b=float(b), a=opacity),
            )
            shapes.append(shape)
    return make("visualization_msgs/MarkerArray", markers=shapes)
