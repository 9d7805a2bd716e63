"""YOLO boxes, polygons and poses: a `.txt` file for each image, in shares of its size."""

from collections.abc import Iterator
from itertools import repeat
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict

from landprior_ros.errors import InputError, Problems
from landprior_ros.files import files_in, files_under, read_lines
from landprior_ros.io.labels.kitti_labels import parse_numbers, split_fields
from landprior_ros.io.labels.shapes import Shape, sample_of, size_of
from landprior_ros.io.labels.splits import split_of
from landprior_ros.perception.images import IMAGE_SUFFIXES
from landprior_ros.samples import Sample
from landprior_ros.schema import read_yaml

NAME_LISTS = ("classes.txt", "obj.names", "labels.txt")
SLIGHTLY_OUT = 0.5  # of the image's size; more must be pixels


class Description(BaseModel):
    """`data.yaml`. Its paths are another computer's, so the folders say what the splits are."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    names: dict[int, str] | list[str]
    kpt_shape: tuple[int, int] = (0, 3)
    kpt_names: dict[int | str, list[str]] = {}


def description_in(root: Path) -> Description | None:
    yamls = files_in(root, (".yaml", ".yml"))
    for path in sorted(yamls, key=lambda path: "data" not in path.stem.lower()):
        if any(line.lower().startswith("names") for _, line in read_lines(path)):
            return read_yaml(Description, path)
    for path in files_under(root, (".txt", ".names")):
        if path.name.lower() in NAME_LISTS:
            return Description(names=[line for _, line in read_lines(path)])
    return None


def read_yolo(root: Path, description: Description, split: str) -> list[Sample]:
    """An image with no file is background."""
    labels = {_key(path, root): path for path in files_under(root, [".txt"])}
    images = [
        (path, split_of(path.parent / "_", root)) for path in files_under(root, IMAGE_SUFFIXES)
    ]
    samples = []
    with Problems() as problems:
        pictured = {_key(path, root) for path, _ in images}
        for key, path in labels.items():
            among_labels = "labels" in path.relative_to(root).parts
            if among_labels and key not in pictured and path.name.lower() not in NAME_LISTS:
                problems.add(f"{path}: has no image")
        for image, own in images:
            with problems.noted():
                if own in (split, ""):
                    shapes = _read(labels.get(_key(image, root)), image, description, problems)
                    samples.append(sample_of(image, shapes, split=own))
    return samples


def _key(path: Path, root: Path) -> tuple[str, ...]:
    """The same for an image and its label file."""
    parts = (*path.relative_to(root).parent.parts, path.stem)
    return tuple(part.casefold() for part in parts if part.casefold() not in ("images", "labels"))


def _read(
    path: Path | None, image: Path, description: Description, problems: Problems
) -> list[Shape]:
    shapes: list[Shape] = []
    size = size_of(image)
    for row, (place, line) in enumerate(read_lines(path) if path else ()):
        with problems.noted():
            numbers = parse_numbers(place, repeat("a value"), split_fields(line))
            for name, shares in _parse(place, numbers, description):
                if np.abs(shares - 0.5).max() > 0.5 + SLIGHTLY_OUT:
                    raise InputError(f"{place}: YOLO's coordinates are shares from 0 to 1")
                shapes.append(Shape(place, name, (shares * size).ravel(), row))
    return shapes


def _parse(
    place: str, numbers: list[float], description: Description
) -> Iterator[tuple[str, np.ndarray]]:
    names, (count, width) = description.names, description.kpt_shape
    index, values = int(numbers[0]), np.array(numbers[1:])
    name = (names if isinstance(names, dict) else dict(enumerate(names))).get(index)
    if name is None or index != numbers[0]:
        raise InputError(f"{place}: class {numbers[0]:g} has no name")
    if not count and len(values) >= 6 and len(values) % 2 == 0:
        yield name, values.reshape(-1, 2)
        return
    if len(values) != 4 + count * width or (values[2:4] < 0).any():
        points = f", and {count} keypoints" if count else "; keypoints need kpt_shape in data.yaml"
        raise InputError(f"{place}: a line is a class, x, y, width and height{points}")
    yield name, values[:2] + values[2:4] * [[-0.5], [0.5]]
    given = description.kpt_names.get(index) or description.kpt_names.get(name, [])
    for number, point in enumerate(values[4:].reshape(count, width)):
        if point[2] > 0 if width > 2 else point.any():
            yield given[number] if number < len(given) else f"{name}_{number}", point[None, :2]
