"""Detections as vision_msgs, and back."""

from collections.abc import Iterable, Sequence

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.messages.common import Make, Message, geometry, numbers
from landprior_ros.model.card import Card
from landprior_ros.perception import boxes
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.table import NONE
from landprior_ros.perception.viewpoint import bearing, from_quaternion, to_quaternion, wrap

NO_ROTATION = (0, 0, 0, 1)


def detections_2d(make: Make, header: Message, found: Detections) -> Message:
    centres, sizes = boxes.centres(found.xyxy), boxes.sizes(found.xyxy)
    return array_2d(make, header, _results(make, found), centres, sizes, found.track)


def detections_3d(make: Make, header: Message, found: Detections) -> Message:
    solid = found[found.has_cuboid]
    return array_3d(make, header, _results(make, solid), solid.size_lwh, solid.track)


def detections_from(flat: Message, solid: Message = None) -> Detections:
    """A Detection2DArray, with each size from the Detection3DArray entry of the same id."""
    entries, sizes = flat.detections, {d.id: d.bbox.size for d in solid.detections} if solid else {}
    best = [max(d.results, key=lambda r: r.hypothesis.score, default=None) for d in entries]
    poses = [r.pose.pose if r else None for r in best]
    xyz = np.reshape([numbers(p.position, "xyz") if p else (0, 0, 0) for p in poses], (-1, 3))
    xyzw = np.reshape(
        [numbers(p.orientation, "xyzw") if p else NO_ROTATION for p in poses], (-1, 4)
    )
    centres = np.reshape([numbers(d.bbox.center.position, "xy") for d in entries], (-1, 2))
    half = np.reshape([(d.bbox.size_x, d.bbox.size_y) for d in entries], (-1, 2)) / 2
    if not (np.isfinite(centres + half).all() and (half >= 0).all()):
        raise InputError("a detection's box is not finite, or has a negative size")
    heading = np.where(xyzw[:, :3].any(axis=1), from_quaternion(xyzw), np.nan)
    return Detections(
        [r.hypothesis.class_id if r else "" for r in best],
        np.c_[centres - half, centres + half],
        [r.hypothesis.score if r else 1 for r in best],
        alpha=wrap(heading - bearing(xyz)),
        size_lwh=[
            numbers(sizes[d.id], "xyz") if d.id and d.id in sizes else [np.nan] * 3 for d in entries
        ],
        centre_xyz=np.where(xyz[:, 2:] > 0, xyz, np.nan),
        rotation_y=np.where(xyz[:, 2] > 0, heading, np.nan),
    )


def label_info(make: Make, header: Message, card: Card, threshold: float | None) -> Message:
    classes = [
        make("vision_msgs/VisionClass", class_id=index, class_name=name)
        for index, name in enumerate(card.names)
    ]
    lowest = min(c.threshold for c in card.categories) if threshold is None else threshold
    return make("vision_msgs/LabelInfo", header=header, class_map=classes, threshold=float(lowest))


def pose(make: Make, xyz: Iterable[float], xyzw: Iterable[float]) -> Message:
    position, orientation = geometry(make, "Point", xyz), geometry(make, "Quaternion", xyzw)
    return make("geometry_msgs/Pose", position=position, orientation=orientation)


def result(
    make: Make, name: str, score: float, where: Message, covariance: Array | None = None
) -> Message:
    spread = {} if covariance is None else {"covariance": covariance.ravel()}
    return make(
        "vision_msgs/ObjectHypothesisWithPose",
        hypothesis=make("vision_msgs/ObjectHypothesis", class_id=str(name), score=float(score)),
        pose=make("geometry_msgs/PoseWithCovariance", pose=where, **spread),
    )


def array_2d(
    make: Make,
    header: Message,
    results: Sequence[Message],
    centres: Array,
    sizes: Array,
    tracks: Array,
) -> Message:
    rectangles = [
        make(
            "vision_msgs/BoundingBox2D",
            center=make("vision_msgs/Pose2D", position=make("vision_msgs/Point2D", x=x, y=y)),
            size_x=width,
            size_y=height,
        )
        for x, y, width, height in np.c_[centres, sizes].tolist()
    ]
    return _array(make, "vision_msgs/Detection2D", header, results, rectangles, tracks)


def array_3d(
    make: Make, header: Message, results: Sequence[Message], sizes: Array, tracks: Array
) -> Message:
    cuboids = [
        make(
            "vision_msgs/BoundingBox3D", center=own.pose.pose, size=geometry(make, "Vector3", size)
        )
        for own, size in zip(results, sizes, strict=True)
    ]
    return _array(make, "vision_msgs/Detection3D", header, results, cuboids, tracks)


def _array(
    make: Make,
    kind: str,
    header: Message,
    results: Sequence[Message],
    shapes: Sequence[Message],
    tracks: Array,
) -> Message:
    entries = [
        make(kind, header=header, results=[own], bbox=shape, id="" if track == NONE else str(track))
        for own, shape, track in zip(results, shapes, tracks, strict=True)
    ]
    return make(f"{kind}Array", header=header, detections=entries)


def _results(make: Make, found: Detections) -> list[Message]:
    """Each with the pose of its body (x forward, y left, z up) in the optical frame.

    With no place in 3D the position is zero, and the object is posed as if it were straight
    ahead. Either way, alpha = rotation_y - atan2(x, z).
    """
    placed = np.isfinite(found.centre_xyz.sum(axis=1))
    heading = np.where(placed, found.rotation_y, found.alpha)
    orientations = np.where(np.isfinite(heading)[:, None], to_quaternion(heading), NO_ROTATION)
    positions = np.where(placed[:, None], found.centre_xyz, 0)
    return [
        result(make, name, score, pose(make, xyz, xyzw))
        for name, score, xyz, xyzw in zip(
            found.category, found.score, positions, orientations, strict=True
        )
    ]
