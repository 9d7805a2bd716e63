"""Detections as vision_msgs."""

import numpy as np

from landprior_ros.messages.common import Make, Message, geometry
from landprior_ros.perception import boxes
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.detector import Detector
from landprior_ros.perception.viewpoint import to_quaternion

NO_ROTATION = (0, 0, 0, 1)


def poses(make: Make, found: Detections) -> list[Message]:
    """Each body (x forward, y left, z up) in the optical frame.

    With no place in 3D the position is zero, and the object is posed as if it were straight
    ahead. Either way, alpha = rotation_y - atan2(x, z).
    """
    placed = np.isfinite(found.centre_xyz.sum(axis=1))
    heading = np.where(placed, found.rotation_y, found.alpha)
    orientations = np.where(np.isfinite(heading)[:, None], to_quaternion(heading), NO_ROTATION)
    return [
        make(
            "geometry_msgs/Pose",
            position=geometry(make, "Point", position),
            orientation=geometry(make, "Quaternion", orientation),
        )
        for position, orientation in zip(
            np.where(placed[:, None], found.centre_xyz, 0), orientations, strict=True
        )
    ]


def detections_2d(make: Make, header: Message, found: Detections) -> Message:
    detections = []
    for xyxy, result in zip(found.xyxy, _results(make, found), strict=True):
        (x, y), (width, height) = boxes.centres(xyxy).tolist(), boxes.sizes(xyxy).tolist()
        centre = make("vision_msgs/Pose2D", position=make("vision_msgs/Point2D", x=x, y=y))
        box = make("vision_msgs/BoundingBox2D", center=centre, size_x=width, size_y=height)
        detections.append(
            make("vision_msgs/Detection2D", header=header, results=[result], bbox=box)
        )
    return make("vision_msgs/Detection2DArray", header=header, detections=detections)


def detections_3d(make: Make, header: Message, found: Detections) -> Message:
    detections, solid = [], found[found.has_cuboid]
    for size_lwh, result in zip(solid.size_lwh, _results(make, solid), strict=True):
        size = geometry(make, "Vector3", size_lwh)
        box = make("vision_msgs/BoundingBox3D", center=result.pose.pose, size=size)
        detections.append(
            make("vision_msgs/Detection3D", header=header, results=[result], bbox=box)
        )
    return make("vision_msgs/Detection3DArray", header=header, detections=detections)


def label_info(make: Make, header: Message, detector: Detector) -> Message:
    classes = [
        make("vision_msgs/VisionClass", class_id=index, class_name=name)
        for index, name in enumerate(detector.card.names)
    ]
    own = min(category.threshold for category in detector.card.categories)
    lowest = float(own if detector.threshold is None else detector.threshold)
    return make("vision_msgs/LabelInfo", header=header, class_map=classes, threshold=lowest)


def _results(make: Make, found: Detections) -> list[Message]:
    return [
        make(
            "vision_msgs/ObjectHypothesisWithPose",
            hypothesis=make("vision_msgs/ObjectHypothesis", class_id=str(name), score=float(score)),
            pose=make("geometry_msgs/PoseWithCovariance", pose=pose),
        )
        for name, score, pose in zip(found.category, found.score, poses(make, found), strict=True)
    ]
