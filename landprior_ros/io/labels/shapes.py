"""What labelling tools draw, made into samples."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL.Image

from landprior_ros.errors import InputError, Problems
from landprior_ros.perception import boxes
from landprior_ros.perception.images import IMAGE_SUFFIXES, check_size
from landprior_ros.perception.table import NONE
from landprior_ros.samples import Keypoints, Labels, Sample

EXIF_ORIENTATION, QUARTER_TURNED = 0x0112, (5, 6, 7, 8)
MAX_SHAPES = 5000  # in one image
OUTSIDE = 2.0  # pixels that a point may lie beyond its image


class Shape(NamedTuple):
    """A point, or two or more whose bounds are a box."""

    place: str  # for messages
    name: str
    xy: Sequence[float]  # x, y, x, y, …
    owner: int | None = None  # a point's box, counted among the image's boxes
    alpha: float = np.nan


class Pictures:
    """The images under a folder, found by the names that label files call them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._by_name: dict[str, list[Path]] = {}

    def find(self, place: str, name: str) -> Path:
        """In any letter case, and whichever computer's path is written before it."""
        name = name.replace("\\", "/").strip()
        for path in (self.folder / name, self.folder / "images" / name):
            if (
                len(name) < 1000
                and all(len(part.encode()) < 256 for part in path.parts)
                and path.is_file()
            ):
                return path
        parts = _key(name).split("/")
        matches = self._index().get(parts[-1], [])
        for depth in range(2, len(parts) + 1):
            tail = "/" + "/".join(parts[-depth:])
            matches = [m for m in matches if _key(m.as_posix()).endswith(tail)] or matches
        if len(matches) != 1:
            problem = "is in several folders" if matches else "is nowhere"
            raise InputError(f"{place}: image {name[:200]!r} {problem} under {self.folder}")
        return matches[0]

    def _index(self) -> dict[str, list[Path]]:
        if not self._by_name:
            self._by_name[""] = []
            for path in self.folder.rglob("*"):
                if path.suffix.lower() in IMAGE_SUFFIXES:
                    for key in (path.name, path.stem):
                        self._by_name.setdefault(_key(key), []).append(path)
        return self._by_name


def size_of(path: Path) -> tuple[int, int]:
    """Width and height as the image is shown, from its header."""
    try:
        with PIL.Image.open(path) as image:
            size = image.size
            # Asking a PNG that has no EXIF before its pixels would decode it.
            exif = image.getexif() if "exif" in image.info else {}
    except (OSError, ValueError, PIL.Image.DecompressionBombError) as error:
        raise InputError(f"{path}: not a readable image") from error
    check_size(*size)
    return size[::-1] if exif.get(EXIF_ORIENTATION) in QUARTER_TURNED else size


def sample_of(
    path: Path,
    shapes: Sequence[Shape],
    declared: tuple[float | None, float | None] = (None, None),
    scene: str = "",
    split: str = "",
) -> Sample:
    """A point with no owner belongs to the smallest box around it."""
    if len(shapes) > MAX_SHAPES:
        raise InputError(f"{path}: more than the limit of {MAX_SHAPES} labels")
    width, height = size = size_of(path)
    if all(declared) and tuple(declared) != size:
        raise InputError(
            f"{path}: is {width}×{height}, but was labelled as {declared[0]:g}×{declared[1]:g}; "
            "was it resized or turned since?"
        )
    with Problems() as problems:
        for shape in shapes:
            xy = np.reshape(shape.xy, (-1, 2))
            if not shape.name.strip():
                problems.add(f"{shape.place}: a label has no name")
            elif any(unicodedata.category(letter) == "Cc" for letter in shape.name.strip()):
                problems.add(
                    f"{shape.place}: the name {shape.name[:40]!r} holds a control character"
                )
            elif (xy.max(axis=0) < -OUTSIDE).any() or (
                xy.min(axis=0) > np.add(size, OUTSIDE)
            ).any():
                problems.add(f"{shape.place}: {shape.name} lies outside the {width}×{height} image")

    areas, points = ([s for s in shapes if (len(s.xy) > 2) == wanted] for wanted in (True, False))
    outlines = [np.reshape(shape.xy, (-1, 2)) for shape in areas]
    xyxy = [np.r_[outline.min(axis=0), outline.max(axis=0)] for outline in outlines]
    labels = Labels([s.name.strip() for s in areas], xyxy, alpha=[s.alpha for s in areas])
    xy = np.reshape([shape.xy for shape in points], (-1, 2))
    around = np.where(boxes.contain(labels.xyxy, xy), boxes.areas(labels.xyxy)[:, None], np.inf)
    smallest = np.r_[np.full((1, len(xy)), np.inf), around].argmin(axis=0) + NONE
    owners = [row if s.owner is None else s.owner for s, row in zip(points, smallest, strict=True)]
    keypoints = Keypoints([shape.name.strip() for shape in points], xy, box_index=owners)
    return Sample(path.stem, path, labels, scene, keypoints=keypoints, split=split)


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
