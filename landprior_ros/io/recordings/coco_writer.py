"""Results as a COCO file, to be corrected in a labelling tool."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.files import staged
from landprior_ros.io.recordings.stream import RecordedFrame, Stream
from landprior_ros.perception import boxes
from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.perception.pipeline import Result
from landprior_ros.perception.table import NONE

INFO = {"description": "Model-labelled by landprior. Correct it before training on it."}
POINT_BOX = 16  # pixels: the box of a landmark that has no size and belongs to no object


@contextmanager
def coco_file(path: Path, stream: Stream) -> Iterator[Callable[[RecordedFrame, Result], None]]:
    if path.exists():  # it may hold somebody's corrections
        raise InputError(f"{path}: already exists, and labels are never replaced")
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    categories: dict[str, dict[str, Any]] = {}

    def annotate(name: str, xyxy: Array, score: float, points: Landmarks) -> None:
        category = categories.setdefault(
            name, {"id": len(categories) + 1, "name": name, "keypoints": [], "skeleton": []}
        )
        category["keypoints"] += [str(n) for n in points.category if n not in category["keypoints"]]
        size = xyxy[2:] - xyxy[:2]
        annotations.append(
            {
                "id": len(annotations) + 1,
                "image_id": len(images),
                "category_id": category["id"],
                "bbox": np.r_[xyxy[:2], size].round(2).tolist(),
                "area": round(float(size.prod()), 2),
                "segmentation": [],
                "iscrowd": 0,
                "score": round(float(score), 4),
                "keypoints": dict(zip(points.category, points.xy.round(2).tolist(), strict=True)),
            }
        )

    def write(frame: RecordedFrame, result: Result) -> None:
        width, height = result.frame.size
        found = result.detections
        name = frame.file or stream.file_name(frame)
        images.append({"id": len(images) + 1, "file_name": name, "width": width, "height": height})
        points = result.landmarks
        for row, category in enumerate(found.category):
            annotate(
                str(category), found.xyxy[row], found.score[row], points[points.box_index == row]
            )
        for row in np.flatnonzero(points.box_index == NONE):
            half = np.nan_to_num(points.size_xy[row], nan=POINT_BOX) / 2
            box = boxes.clipped(np.r_[points.xy[row] - half, points.xy[row] + half], width, height)
            annotate(str(points.category[row]), box, points.score[row], Landmarks.empty())

    with staged(path) as draft:
        yield write
        names = {category["id"]: category["keypoints"] for category in categories.values()}
        for entry in annotations:  # only now is each category's list of keypoints whole
            shown = entry.pop("keypoints")
            own = names[entry["category_id"]]
            triples = [[*shown[name], 2] if name in shown else [0, 0, 0] for name in own]
            entry["keypoints"] = [value for triple in triples for value in triple]
            entry["num_keypoints"] = len(shown)
        whole = {
            "info": INFO,
            "images": images,
            "annotations": annotations,
            "categories": list(categories.values()),
        }
        draft.write_text(json.dumps(whole), encoding="utf-8")
