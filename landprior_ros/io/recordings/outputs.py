"""Where results go. An output appears whole when its run ends, or not at all."""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from landprior_ros.errors import InputError
from landprior_ros.files import check_output, staged, staged_files
from landprior_ros.io.labels.kitti_labels import format_results
from landprior_ros.io.recordings.bag_writer import new_bag
from landprior_ros.io.recordings.coco_writer import coco_file
from landprior_ros.io.recordings.stream import RecordedFrame, Stream
from landprior_ros.io.recordings.video import new_video
from landprior_ros.messages.common import header
from landprior_ros.messages.detections import detections_2d, detections_3d
from landprior_ros.messages.landmarks import (
    landmark_map,
    landmark_transforms,
    landmarks_2d,
    landmarks_3d,
)
from landprior_ros.messages.markers import landmark_markers, object_markers
from landprior_ros.messages.transforms import tf_message
from landprior_ros.messages.without_ros import make
from landprior_ros.model.card import VIEWS
from landprior_ros.perception.pipeline import Pipeline, Result
from landprior_ros.perception.table import NONE, Table
from landprior_ros.perception.viewpoint import view_of

OBJECT_COLUMNS = (
    *("score", "xyxy", "alpha", "heading_confidence", "size_lwh", "centre_xyz", "rotation_y"),
    *("covariance_xyz", "yaw_variance", "track", "velocity_xyz", "covariance_velocity"),
)
LANDMARK_COLUMNS = (
    *("score", "xy", "covariance", "size_xy", "box_index", "track", "id"),
    *("xyz", "covariance_xyz", "normal", "size_wh"),
)
MAP_COLUMNS = (
    *("id", "score", "xyz", "covariance_xyz", "normal", "orientation", "size_wh"),
    *("track", "seen_at"),
)
MAP_TOPIC = "/landmark_map"
FRAME_SUFFIXES = (".txt", ".png", ".jpg", ".jpeg")  # each frame has a file

Write = Callable[[RecordedFrame, Result], object]


def open_output(
    path: Path, suffix: str, stream: Stream, pipeline: Pipeline
) -> AbstractContextManager[Write]:
    """`suffix` is the format. A `path` that does not end in it is a folder for frames' files."""
    if suffix == ".txt" and pipeline.locators:
        raise InputError(f"{path}: KITTI's files hold no landmarks; give another format")
    if suffix in FRAME_SUFFIXES:
        is_file = path.suffix.lower() == suffix and not path.is_dir()
        return _one_frame(path) if is_file else _each_frame(path, suffix, stream)
    if suffix == ".jsonl":
        return _json_lines(path, pipeline)
    if suffix == ".mcap":
        return _bag(path, stream, pipeline)
    return _video(path, stream) if suffix == ".mp4" else coco_file(path, stream)


@contextmanager
def _json_lines(path: Path, pipeline: Pipeline) -> Iterator[Write]:
    def write(frame: RecordedFrame, result: Result) -> None:
        height, width = result.frame.image.shape[:2]
        record = {"frame": frame.name, "stamp_ns": frame.stamp_ns, "height": height, "width": width}
        record |= {"over_ground": result.over_ground, "detections": _objects(result)}
        if pipeline.locators:
            record["landmarks"] = _rows(result.landmarks, LANDMARK_COLUMNS)
        if result.map_frame is not None:
            record["map_frame"] = result.map_frame
            record["landmark_map"] = _rows(result.landmark_map, MAP_COLUMNS)
        print(json.dumps(record), file=file)

    with staged(path) as draft, draft.open("w", encoding="utf-8") as file:
        yield write


@contextmanager
def _video(path: Path, stream: Stream) -> Iterator[Write]:
    with new_video(path, stream.rate) as add:
        yield lambda frame, result: add(result.annotated(), frame.stamp_ns)


@contextmanager
def _bag(path: Path, stream: Stream, pipeline: Pipeline) -> Iterator[Write]:
    """The topics are those of the launch files."""

    def write(frame: RecordedFrame, result: Result) -> None:
        stamped = header(make, frame.stamp_ns, frame.frame_id)
        messages = {}
        if pipeline.detectors:
            messages["/detections"] = detections_2d(make, stamped, result.detections)
        if pipeline.detectors and result.frame.camera:
            msg_3d = messages["/detections_3d"] = detections_3d(make, stamped, result.detections)
            topic = "/cars/markers" if pipeline.locators else "/markers"
            messages[topic] = object_markers(make, msg_3d, result.detections)
        if pipeline.locators:
            messages["/landmarks"] = landmarks_2d(
                make, stamped, result.landmarks, result.frame.vertical
            )
        if pipeline.locators and result.frame.camera:
            msg_3d = messages["/landmarks_3d"] = landmarks_3d(
                make, stamped, result.landmarks, result.frame.vertical
            )
            messages["/markers"] = landmark_markers(make, msg_3d, result.landmarks)
        if result.map_frame is not None:
            in_fixed = header(make, frame.stamp_ns, result.map_frame)
            messages[MAP_TOPIC] = landmark_map(make, in_fixed, result.landmark_map)
            if frames := landmark_transforms(result.landmark_map, result.map_frame):
                messages["/tf"] = tf_message(make, frame.stamp_ns, frames)
        bag.write_tf(frame)
        for topic, message in messages.items():
            bag.write(topic, frame.stamp_ns, message, latched=topic == MAP_TOPIC)

    with new_bag(path, stream.static_transforms, "results") as bag:
        yield write


@contextmanager
def _one_frame(path: Path) -> Iterator[Write]:
    def write(_: RecordedFrame, result: Result) -> None:
        if draft.exists():
            raise InputError(
                f"{path}: holds one frame, and the input has more; "
                f"give a folder and --format {path.suffix.lower()[1:]}"
            )
        draft.write_bytes(_encoded(result, path.suffix.lower()))

    with staged(path) as draft:
        yield write


@contextmanager
def _each_frame(folder: Path, suffix: str, stream: Stream) -> Iterator[Write]:
    def write(frame: RecordedFrame, result: Result) -> None:
        name = f"{frame.name}{suffix}"
        check_output(folder / name, *inputs.get(name, []))
        (drafts / name).write_bytes(_encoded(result, suffix))

    inputs = {path.name: [path] for path in stream.files}
    with staged_files(folder) as drafts:
        yield write


def _encoded(result: Result, suffix: str) -> bytes:
    """A picture, or a KITTI result file."""
    if suffix != ".txt":
        return bytes(cv2.imencode(suffix, result.annotated())[1])
    found = result.detections
    names = np.where(found.named("person"), "pedestrian", found.category)
    return format_results(replace(found, category=names), result.frame.camera).encode()


def _objects(result: Result) -> list[dict[str, Any]]:
    found = result.detections
    rows = _rows(found, OBJECT_COLUMNS)
    for index, (row, xyzw) in enumerate(zip(rows, found.orientation.round(6), strict=True)):
        if found.parent[index]:
            row["parent"] = found.parent[index]
        if "alpha" in row:
            row["view"] = VIEWS[view_of(found.alpha[index])]
        if "rotation_y" in row:
            row["orientation"] = xyzw.tolist()
        if "centre_xyz" in row:
            row["range_points"] = int(found.range_points[index])
    return rows


def _rows(table: Table, columns: tuple[str, ...]) -> list[dict[str, Any]]:
    """What is not known is left out."""
    rows: list[dict[str, Any]] = [{"category": name} for name in table.category]
    for name in columns:
        values = getattr(table, name)
        known = values != NONE if values.dtype.kind == "i" else np.isfinite(values)
        digits = 8 if "variance" in name else 4
        for row, value, is_known in zip(rows, values.round(digits).tolist(), known, strict=True):
            if is_known.all():
                row[name] = value
    return rows
