"""Where results go. An output appears whole when its run ends, or not at all."""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from landprior_ros.errors import InputError
from landprior_ros.files import staged, staged_files
from landprior_ros.io.labels.kitti_labels import format_results, read_labels
from landprior_ros.io.recordings.bag_writer import new_bag
from landprior_ros.io.recordings.coco_writer import coco_file
from landprior_ros.io.recordings.result import Result, Write
from landprior_ros.io.recordings.stream import Stream
from landprior_ros.io.recordings.video_writer import new_video
from landprior_ros.messages.common import header
from landprior_ros.messages.detections import detections_2d, detections_3d
from landprior_ros.messages.landmarks import landmarks_2d, landmarks_3d
from landprior_ros.messages.markers import landmark_shapes, markers, object_shapes
from landprior_ros.messages.without_ros import make
from landprior_ros.model.card import VIEWS
from landprior_ros.perception.drawing import annotated
from landprior_ros.perception.table import NONE, Table
from landprior_ros.perception.viewpoint import view_of

OBJECT_COLUMNS = ("score", "xyxy", "alpha", "size_lwh", "centre_xyz", "rotation_y", "track")
POINT_COLUMNS = (
    "score",
    "xy",
    "covariance",
    "box_index",
    "track",
    "xyz",
    "covariance_xyz",
    "normal",
)


def open_output(
    path: Path, stream: Stream, landmarks: bool, objects: bool
) -> AbstractContextManager[Write]:
    """`landmarks` and `objects` say whether any model looks for them."""
    suffix = path.suffix.lower()
    writers: dict[str, Callable[[Path, Stream], AbstractContextManager[Write]]] = {
        ".jsonl": _json_lines,
        ".mcap": partial(_bag, objects=objects),
        ".mp4": _video,
        ".json": coco_file,
    }
    if path.is_dir() or not (path.exists() or suffix[1:2].isalpha()):
        if landmarks:
            raise InputError(f"{path}: KITTI's files hold no landmarks; give {', '.join(writers)}")
        return _kitti_files(path)
    if suffix not in writers:
        raise InputError(f"{path}: cannot write that; give {', '.join(writers)} or a folder")
    return writers[suffix](path, stream)


@contextmanager
def _json_lines(path: Path, _: Stream) -> Iterator[Write]:
    with staged(path) as draft, draft.open("w", encoding="utf-8") as file:
        yield lambda result: print(json.dumps(_record(result)), file=file)


@contextmanager
def _video(path: Path, stream: Stream) -> Iterator[Write]:
    with new_video(path, stream.rate) as add:
        yield lambda result: add(annotated(result.image, result.found, result.landmarks))


@contextmanager
def _bag(path: Path, stream: Stream, objects: bool) -> Iterator[Write]:
    """The topics are those of the launch files."""

    def write(result: Result) -> None:
        stamp, found, points = result.frame.stamp_ns, result.found, result.landmarks
        stamped, messages = header(make, stamp, result.frame.frame_id), {}
        if objects:
            messages["/detections"] = detections_2d(make, stamped, found)
        if objects and result.camera:
            solid = messages["/detections_3d"] = detections_3d(make, stamped, found)
            drawn = "/markers" if points is None else "/cars/markers"
            messages[drawn] = markers(make, solid, object_shapes)
        if points is not None:
            messages["/landmarks"] = landmarks_2d(make, stamped, points)
        if points is not None and result.camera:
            solid = messages["/landmarks_3d"] = landmarks_3d(make, stamped, points)
            messages["/markers"] = markers(make, solid, landmark_shapes)
        for topic, message in messages.items():
            bag.write(topic, stamp, message)

    with new_bag(path, stream.mounts) as bag:
        yield write


@contextmanager
def _kitti_files(folder: Path) -> Iterator[Write]:
    def write(result: Result) -> None:
        name = f"{result.frame.name}.txt"
        try:
            if (folder / name).exists():
                read_labels(folder / name, scored=True)
        except InputError as error:  # such as a label or a calibration
            raise InputError(
                f"{folder / name}: not an earlier result, so it is not replaced"
            ) from error
        (drafts / name).write_text(format_results(result.found, result.camera), encoding="utf-8")

    with staged_files(folder) as drafts:
        yield write


def _record(result: Result) -> dict[str, Any]:
    frame, objects = result.frame, _rows(result.found, OBJECT_COLUMNS)
    for entry, alpha in zip(objects, result.found.alpha, strict=True):
        if "alpha" in entry:
            entry["view"] = VIEWS[view_of(alpha)]
    size = dict(zip(("height", "width"), result.image.shape, strict=False))
    record = {"frame": frame.name, "stamp_ns": frame.stamp_ns, **size, "detections": objects}
    if result.landmarks is not None:
        record["landmarks"] = _rows(result.landmarks, POINT_COLUMNS)
    return record


def _rows(table: Table, columns: tuple[str, ...]) -> list[dict[str, Any]]:
    """What is not known is left out."""
    rows: list[dict[str, Any]] = [{"category": name} for name in table.category]
    for name in columns:
        values = getattr(table, name)
        known = values != NONE if values.dtype.kind == "i" else np.isfinite(values)
        digits = 8 if name == "covariance_xyz" else 4
        for row, value, is_known in zip(rows, values.round(digits).tolist(), known, strict=True):
            if is_known.all():
                row[name] = value
    return rows
