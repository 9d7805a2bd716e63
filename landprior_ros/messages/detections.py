"""Detections as vision_msgs, and back."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.messages.common import Make, Message, geometry, numbers
from landprior_ros.perception import boxes
from landprior_ros.perception.detections import ANY_ANGLE, ANY_PLACE, Detections
from landprior_ros.perception.table import NONE
from landprior_ros.perception.viewpoint import LEVEL, bearing, heading_and_up, wrap

DETECTIONS_2D = "vision_msgs/msg/Detection2DArray"
DETECTIONS_3D = "vision_msgs/msg/Detection3DArray"
NO_ROTATION = (0, 0, 0, 1)


def detections_2d(make: Make, header: Message, found: Detections) -> Message:
    centres = boxes.centres(found.xyxy)
    sizes = boxes.sizes(found.xyxy)
    msg = array_2d(make, header, _results(make, found), centres, sizes, found.track)
    # A kind's second result is the name that it had without teaching.
    kinds = np.flatnonzero(found.parent != "")
    parents = replace(found, category=found.parent)[kinds]
    for row, result in zip(kinds, _results(make, parents) if len(kinds) else [], strict=True):
        msg.detections[row].results.append(result)
    return msg


def detections_3d(make: Make, header: Message, found: Detections) -> Message:
    placed = found[found.is_placed]
    return array_3d(make, header, _results(make, placed), placed.size_lwh, placed.track)


def boxes_from(msg_2d: Message) -> Array:
    """N×4, of a Detection2DArray. A rotated box gives the upright one around it."""
    rectangles = [detection.bbox for detection in msg_2d.detections]
    values = [
        (*numbers(box.center.position, "xy"), box.size_x, box.size_y, box.center.theta)
        for box in rectangles
    ]
    centres, sizes, theta = np.hsplit(np.reshape(values, (-1, 5)), [2, 4])
    if not (np.isfinite(values).all() and (sizes >= 0).all()):
        raise InputError("a detection's box is not finite, or has a negative size")
    half = (np.abs(np.cos(theta)) * sizes + np.abs(np.sin(theta)) * sizes[:, ::-1]) / 2
    return np.c_[centres - half, centres + half]


def detections_from(msg_2d: Message, msg_3d: Message = None) -> Detections:
    """A Detection2DArray, with each size from the Detection3DArray entry of the same id."""
    sizes = {d.id: numbers(d.bbox.size, "xyz") for d in msg_3d.detections if d.id} if msg_3d else {}
    count = len(msg_2d.detections)
    names = [""] * count
    parents = [""] * count
    scores = np.ones(count)
    xyz = np.zeros((count, 3))
    xyzw = np.zeros((count, 4))
    covariance = np.zeros((count, 6, 6))
    for row, detection in enumerate(msg_2d.detections):
        if best := max(detection.results, key=lambda r: r.hypothesis.score, default=None):
            names[row] = best.hypothesis.class_id
            equals = (r.hypothesis for r in detection.results if r is not best)
            parents[row] = next(
                (h.class_id for h in equals if h.score == best.hypothesis.score), ""
            )
            scores[row] = best.hypothesis.score
            xyz[row] = numbers(best.pose.pose.position, "xyz")
            xyzw[row] = numbers(best.pose.pose.orientation, "xyzw")
            covariance[row].flat = best.pose.covariance
    heading, up = _heading_and_up(xyzw, covariance[:, 3:, 3:])
    placed = xyz[:, 2] > 0
    variance = np.trace(covariance[:, :3, :3], axis1=1, axis2=2)
    stated = (variance > 0) & (variance < ANY_PLACE)
    yaw_variance = np.einsum("ni,nij,nj->n", up, covariance[:, 3:, 3:], up)
    return Detections(
        np.array(names, str),
        boxes_from(msg_2d),
        scores,
        alpha=wrap(heading - bearing(xyz, up)),
        size_lwh=np.array([sizes.get(d.id, (np.nan,) * 3) for d in msg_2d.detections]),
        centre_xyz=np.where(placed[:, None], xyz, np.nan),
        rotation_y=np.where(placed, heading, np.nan),
        parent=parents,
        up=up,
        covariance_xyz=np.where(stated[:, None, None], covariance[:, :3, :3], np.nan),
        yaw_variance=np.where(yaw_variance > 0, yaw_variance, np.nan),
    )


def label_info(make: Make, header: Message, names: Sequence[str], threshold: float) -> Message:
    classes = [
        make("vision_msgs/VisionClass", class_id=index, class_name=name)
        for index, name in enumerate(names)
    ]
    return make(
        "vision_msgs/LabelInfo", header=header, class_map=classes, threshold=float(threshold)
    )


def pose(make: Make, xyz: Iterable[float], xyzw: Iterable[float]) -> Message:
    return make(
        "geometry_msgs/Pose",
        position=geometry(make, "Point", xyz),
        orientation=geometry(make, "Quaternion", xyzw),
    )


def poses_with_covariance(make: Make, xyz: Array, xyzw: Array, covariance: Array) -> list[Message]:
    """From N×3, N×4 and N×6×6. A position that is NaN is sent as zero, and a rotation as none."""
    positions = np.where(np.isfinite(xyz).all(axis=1, keepdims=True), xyz, 0).tolist()
    rotations = np.where(np.isfinite(xyzw).all(axis=1, keepdims=True), xyzw, NO_ROTATION).tolist()
    return [
        make("geometry_msgs/PoseWithCovariance", pose=pose(make, *row), covariance=spread.ravel())
        for *row, spread in zip(positions, rotations, covariance, strict=True)
    ]


def results(make: Make, names: Array, scores: Array, poses: Sequence[Message]) -> list[Message]:
    return [
        make(
            "vision_msgs/ObjectHypothesisWithPose",
            hypothesis=make("vision_msgs/ObjectHypothesis", class_id=name, score=score),
            pose=where,
        )
        for name, score, where in zip(names.tolist(), scores.tolist(), poses, strict=True)
    ]


def array_2d(
    make: Make,
    header: Message,
    hypotheses: Sequence[Message],
    centres: Array,
    sizes: Array,
    tracks: Array,
) -> Message:
    rectangles = [
        make(
            "vision_msgs/BoundingBox2D",
            center=make(
                "vision_msgs/Pose2D", position=make("vision_msgs/Point2D", x=x, y=y), theta=0.0
            ),
            size_x=width,
            size_y=height,
        )
        for x, y, width, height in np.c_[centres, sizes].tolist()
    ]
    return _array(make, "vision_msgs/Detection2D", header, hypotheses, rectangles, tracks)


def array_3d(
    make: Make, header: Message, hypotheses: Sequence[Message], sizes: Array, tracks: Array
) -> Message:
    cuboids = [
        make(
            "vision_msgs/BoundingBox3D", center=own.pose.pose, size=geometry(make, "Vector3", size)
        )
        for own, size in zip(hypotheses, sizes, strict=True)
    ]
    return _array(make, "vision_msgs/Detection3D", header, hypotheses, cuboids, tracks)


def _array(
    make: Make,
    kind: str,
    header: Message,
    hypotheses: Sequence[Message],
    shapes: Sequence[Message],
    tracks: Array,
) -> Message:
    entries = [
        make(kind, header=header, results=[own], bbox=shape, id="" if track == NONE else str(track))
        for own, shape, track in zip(hypotheses, shapes, tracks, strict=True)
    ]
    return make(f"{kind}Array", header=header, detections=entries)


def _results(make: Make, found: Detections) -> list[Message]:
    """Each with the pose of its body (x forward, y left, z up) in the optical frame."""
    poses = poses_with_covariance(make, found.centre_xyz, found.orientation, found.pose_covariance)
    return results(make, found.category, found.score, poses)


def _heading_and_up(xyzw: Array, covariance: Array) -> tuple[Array, Array]:
    """No rotation, which other detectors send, or any angle's variance, means no heading."""
    heading = np.full(len(xyzw), np.nan)
    up = np.tile(LEVEL, (len(xyzw), 1))
    posed = np.isfinite(xyzw).all(axis=1) & (np.abs(xyzw[:, :3]).max(axis=1) > 1e-9)
    if posed.any():
        heading[posed], up[posed] = heading_and_up(Rotation.from_quat(xyzw[posed]).as_matrix())
    heading[np.trace(covariance, axis1=1, axis2=2) >= ANY_ANGLE] = np.nan
    return heading, up
