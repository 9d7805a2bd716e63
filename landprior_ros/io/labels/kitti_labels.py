"""KITTI's label and result files: one object a line."""

import math
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError, Problems
from landprior_ros.files import read_lines
from landprior_ros.io.labels.parsing import parse_numbers, split_fields
from landprior_ros.perception.camera import Camera
from landprior_ros.perception.detections import Detections
from landprior_ros.samples import Labels

# fmt: off
COLUMNS = ("truncated", "occluded", "alpha", "left", "top", "right", "bottom",
           "height", "width", "length", "x", "y", "z", "rotation_y", "score")
# fmt: on
NO_ANGLE = -10
NO_SIZE = -1
NO_PLACE = -1000
MAX_OBJECTS = 5000  # in one file


def read_labels(path: Path, camera: Camera | None = None, scored: bool = False) -> Labels:
    """A label file, or with `scored` a result file. A camera moves places into its own frame."""
    lines = [
        (place, split_fields(line)) for place, line in islice(read_lines(path), MAX_OBJECTS + 1)
    ]
    if len(lines) > MAX_OBJECTS:
        raise InputError(f"{path}: more than the limit of {MAX_OBJECTS} objects")
    return labels_from(lines, camera, scored)


def labels_from(
    lines: Sequence[tuple[str, list[str]]], camera: Camera | None, scored: bool = False
) -> Labels:
    """From the place and the fields of each line."""
    names = [fields[0] for _, fields in lines if fields]
    rows = []
    with Problems() as problems:
        for place, fields in lines:
            with problems.noted():
                rows.append(_parse_values(place, fields[1:], scored))
    table = np.reshape(rows, (-1, len(COLUMNS)))
    size_lwh = np.where(table[:, [9, 8, 7]] > 0, table[:, [9, 8, 7]], np.nan)
    labels = Labels(
        np.array(names),
        xyxy=table[:, 3:7],
        score=table[:, 14],
        alpha=_known(table[:, 2], NO_ANGLE),
        size_lwh=size_lwh,
        centre_xyz=_known(table[:, 10:13], NO_PLACE) - _file_offset(size_lwh, camera),
        rotation_y=_known(table[:, 13], NO_ANGLE),
        truncation=table[:, 0],
        occlusion=table[:, 1],
    )
    return camera.observe(labels) if camera else labels


def format_results(objects: Detections, camera: Camera | None) -> str:
    """The text of a result file, as the official devkit reads it."""
    table = np.c_[
        np.nan_to_num(objects.alpha, nan=NO_ANGLE),
        objects.xyxy,
        np.nan_to_num(objects.size_lwh[:, ::-1], nan=NO_SIZE),
        np.nan_to_num(objects.centre_xyz + _file_offset(objects.size_lwh, camera), nan=NO_PLACE),
        np.nan_to_num(objects.rotation_y, nan=NO_ANGLE),
    ]
    return "".join(
        f"{_type_name(name)} -1 -1 {' '.join(f'{value:.3f}' for value in row)} {score:.6f}\n"
        for name, row, score in zip(objects.category, table, objects.score, strict=True)
    )


def check_alpha(place: str, alpha: float) -> float:
    if alpha != NO_ANGLE and abs(alpha) > 3 * math.pi:
        raise InputError(f"{place}: alpha is {alpha:g}; give radians, or -10 for unknown")
    return math.nan if alpha == NO_ANGLE else alpha


def _parse_values(place: str, fields: list[str], scored: bool) -> list[float]:
    values = parse_numbers(place, COLUMNS, fields)
    if len(fields) != len(COLUMNS) and (scored or len(fields) != len(COLUMNS) - 1):
        expected = "16 fields, the last a score" if scored else "15 fields"
        raise InputError(f"{place}: a KITTI line has {expected}; this one has {len(fields) + 1}")
    left, top, right, bottom = values[3:7]
    if right < left or bottom < top:
        raise InputError(f"{place}: the box ends before it starts; give left, top, right, bottom")
    check_alpha(place, values[2])
    return values if scored else [*values[:14], 1.0]


def _known(values: Array, placeholder: float) -> Array:
    return np.where(values == placeholder, np.nan, values)


def _file_offset(size_lwh: Array, camera: Camera | None) -> Array:
    """From a box's middle in the camera's own frame to its bottom in the rig's reference frame."""
    return size_lwh[:, 2:] * [0, 0.5, 0] + (camera.origin if camera else 0)


def _type_name(category: str) -> str:
    return "_".join(category.replace(",", " ").replace(";", " ").split()).capitalize()
