"""Where results go. An output appears whole when its run ends, or not at all."""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from landprior_ros.datasets.kitti_labels import format_results, read_labels
from landprior_ros.errors import InputError
from landprior_ros.files import staged, staged_files
from landprior_ros.messages.common import header
from landprior_ros.messages.detections import detections_2d, detections_3d
from landprior_ros.messages.markers import markers
from landprior_ros.messages.transforms import tf_message
from landprior_ros.messages.without_ros import make
from landprior_ros.perception.arrays import Image
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.drawing import annotated
from landprior_ros.perception.viewpoint import VIEWS, view_of
from landprior_ros.streams.bag_writer import new_bag
from landprior_ros.streams.stream import Frame, Stream
from landprior_ros.streams.video_writer import new_video

JSON_COLUMNS = ("score", "xyxy", "alpha", "size_lwh", "centre_xyz", "rotation_y")


class Result(NamedTuple):
    frame: Frame
    image: Image
    camera: Camera | None
    found: Detections


Write = Callable[[Result], object]


def open_output(path: Path, stream: Stream) -> AbstractContextManager[Write]:
    suffix = path.suffix.lower()
    if path.is_dir() or not (path.exists() or suffix[1:2].isalpha()):
        return _kitti_files(path)
    writers = {".jsonl": _json_lines, ".mcap": _bag, ".mp4": _video}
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
        yield lambda result: add(annotated(result.image, result.found))


@contextmanager
def _bag(path: Path, stream: Stream) -> Iterator[Write]:
    unwritten_mounts = list(stream.mounts)

    def write(result: Result) -> None:
        stamp = result.frame.stamp_ns
        if unwritten_mounts:
            bag.write("/tf_static", stamp, tf_message(make, stamp, unwritten_mounts), latched=True)
            unwritten_mounts.clear()
        topics = {"/detections": detections_2d}
        topics |= {"/detections_3d": detections_3d, "/markers": markers} if result.camera else {}
        for topic, build in topics.items():
            bag.write(
                topic, stamp, build(make, header(make, stamp, result.frame.frame_id), result.found)
            )

    with new_bag(path) as bag:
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
    """What is not known is left out."""
    frame, found, objects = result.frame, result.found, []
    for row in range(len(found)):
        values = {name: getattr(found, name)[row] for name in JSON_COLUMNS}
        known = {name: v.round(4).tolist() for name, v in values.items() if np.isfinite(v).all()}
        view = {"view": VIEWS[view_of(found.alpha[row])]} if "alpha" in known else {}
        objects.append({"category": found.category[row], **known, **view})
    size = dict(zip(("height", "width"), result.image.shape, strict=False))
    return {"frame": frame.name, "stamp_ns": frame.stamp_ns, **size, "detections": objects}
