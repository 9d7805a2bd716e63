"""What labelling tools draw, made into samples."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL.Image

from landprior_ros.errors import InputError, Problems
from landprior_ros.perception import boxes
from landprior_ros.perception.images import check_size
from landprior_ros.perception.table import NONE
from landprior_ros.samples import Keypoints, Labels, Sample

EXIF_ORIENTATION = 0x0112
QUARTER_TURNED = (5, 6, 7, 8)
MAX_SHAPES = 5000  # in one image
OUTSIDE = 2.0  # pixels that a point may lie beyond its image
POSES = {"right": 0.0, "frontal": np.pi / 2, "left": -np.pi, "rear": -np.pi / 2}  # Pascal VOC's


class Shape(NamedTuple):
    """A point, or two or more whose bounds are a box."""

    place: str  # for messages
    name: str
    xy: Sequence[float]  # x, y, x, y, …
    owner: int | None = None  # a point's box, counted among the image's boxes
    alpha: float = np.nan


def rotated(xyxy: Sequence[float], degrees: float) -> list[float]:
    """The bounds of a box that is turned about its centre."""
    if not degrees % 180:
        return list(xyxy)
    cos = abs(np.cos(np.radians(degrees)))
    sin = abs(np.sin(np.radians(degrees)))
    box = np.array(xyxy)
    half = np.array([[cos, sin], [sin, cos]]) @ np.abs(boxes.sizes(box)) / 2
    return [*(boxes.centres(box) - half), *(boxes.centres(box) + half)]


def alpha_of_pose(pose: object) -> float:
    return POSES.get(str(pose).strip().casefold(), np.nan)


def size_of(path: Path) -> tuple[int, int]:
    """Width and height as the image is shown, from its header."""
    try:
        with PIL.Image.open(path) as image:
            size = image.size
            # Asking a PNG that has no EXIF before its pixels would decode it.
            exif = image.getexif() if "exif" in image.info else {}
    except (OSError, ValueError, PIL.Image.DecompressionBombError) as error:
        raise InputError(f"{path}: not a readable image") from error
    try:
        check_size(*size)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return size[::-1] if exif.get(EXIF_ORIENTATION) in QUARTER_TURNED else size


def sample_of(
    path: Path,
    shapes: Sequence[Shape],
    declared: Sequence[float | None] = (None, None),
    scene: str = "",
) -> Sample:
    """`declared` is the image's width and height, as the labels have them."""
    if len(shapes) > MAX_SHAPES:
        raise InputError(f"{path}: more than the limit of {MAX_SHAPES} labels")
    size = size_of(path)
    with Problems() as problems:
        check_declared(path, size, declared)
        for shape in shapes:
            with problems.noted():
                _check(shape, size)

    areas = [shape for shape in shapes if len(shape.xy) > 2]
    outlines = [np.reshape(shape.xy, (-1, 2)) for shape in areas]
    xyxy = [np.r_[outline.min(axis=0), outline.max(axis=0)] for outline in outlines]
    labels = Labels([s.name.strip() for s in areas], xyxy, alpha=[s.alpha for s in areas])
    points = [shape for shape in shapes if len(shape.xy) == 2]
    return Sample(path.stem, path, labels, scene, keypoints=_keypoints(points, labels))


def check_declared(path: Path, size: tuple[int, int], declared: Sequence[float | None]) -> None:
    if all(declared) and tuple(declared) != size:
        raise InputError(
            f"{path}: its size is {size[0]}×{size[1]}, but it was labelled as "
            f"{declared[0]:g}×{declared[1]:g}; was it resized or turned since?"
        )


def _check(shape: Shape, size: tuple[int, int]) -> None:
    name = shape.name.strip()
    xy = np.reshape(shape.xy, (-1, 2))
    if not name:
        raise InputError(f"{shape.place}: a label has no name")
    if any(unicodedata.category(letter) == "Cc" for letter in name):
        raise InputError(f"{shape.place}: the name {name[:40]!r} holds a control character")
    if (xy.max(axis=0) < -OUTSIDE).any() or (xy.min(axis=0) > np.add(size, OUTSIDE)).any():
        raise InputError(f"{shape.place}: {name} lies outside the {size[0]}×{size[1]} image")


def _keypoints(points: Sequence[Shape], labels: Labels) -> Keypoints:
    """A point with no owner belongs to the smallest box around it."""
    xy = np.reshape([shape.xy for shape in points], (-1, 2))
    around = np.where(boxes.contain(labels.xyxy, xy), boxes.areas(labels.xyxy)[:, None], np.inf)
    smallest = np.r_[np.full((1, len(xy)), np.inf), around].argmin(axis=0) + NONE
    owners = [row if s.owner is None else s.owner for s, row in zip(points, smallest, strict=True)]
    return Keypoints([shape.name.strip() for shape in points], xy, box_index=owners)
