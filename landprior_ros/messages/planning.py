"""Objects as a planner takes them: tracks, and points for a costmap."""

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.messages.common import Make, Message, geometry
from landprior_ros.messages.detections import poses_with_covariance
from landprior_ros.messages.points import point_cloud
from landprior_ros.perception import cuboids
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.detections import Detections

ANY_SPEED = 1e6  # the variance of one that is not known
# Across the view, so that neighbouring rays are under 5 cm apart at 50 m in a 90° camera.
CLEARING_RAYS = 2048
CLEARING_RANGE = 200.0  # metres


def odometries(make: Make, header: Message, found: Detections) -> list[Message]:
    """One for each object that has a place and a size. A twist is along its body's axes."""
    placed = found[found.is_placed]
    poses = poses_with_covariance(
        make, placed.centre_xyz, placed.orientation, placed.pose_covariance
    )
    axes = placed.axes
    linear = axes.swapaxes(1, 2) @ placed.covariance_velocity @ axes
    known = np.isfinite(linear).all(axis=(1, 2))
    covariance = np.tile(ANY_SPEED * np.eye(6), (len(placed), 1, 1))
    covariance[known, :3, :3] = linear[known]
    no_turn = geometry(make, "Vector3", (0, 0, 0))
    velocities = np.nan_to_num(body_velocities(placed))
    return [
        make(
            "nav_msgs/Odometry",
            header=header,
            child_frame_id=f"{placed.category[row]}_{placed.track[row]}",
            pose=poses[row],
            twist=make(
                "geometry_msgs/TwistWithCovariance",
                twist=make(
                    "geometry_msgs/Twist",
                    linear=geometry(make, "Vector3", velocity),
                    angular=no_turn,
                ),
                covariance=covariance[row].ravel(),
            ),
        )
        for row, velocity in enumerate(velocities)
    ]


def body_velocities(found: Detections) -> Array:
    """N×3: forward, left and up."""
    return (found.velocity_xyz[:, None] @ found.axes)[:, 0]


def obstacles(make: Make, header: Message, found: Detections) -> Message:
    """The outlines of the objects' 3D boxes."""
    return point_cloud(make, header, cuboids.outlines(found[found.is_placed])[0])


def field_of_view(make: Make, header: Message, camera: Camera, size: Array, up: Array) -> Message:
    """Far, level points across the view. A costmap forgets only what a ray passes through."""
    # The line through the image's middle that is level in the world, from edge to edge.
    across = np.array([-up[1], up[0]])
    half = across / max(np.abs(across / size).max(), 1e-9) / 2
    rays = camera.rays(size / 2 + np.linspace(-1, 1, CLEARING_RAYS)[:, None] * half)
    level = rays - (rays @ up)[:, None] * up
    lengths = np.maximum(np.linalg.norm(level, axis=1, keepdims=True), 1e-9)
    return point_cloud(make, header, CLEARING_RANGE * level / lengths)
