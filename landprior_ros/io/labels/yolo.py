"""YOLO boxes, polygons and poses: a `.txt` file for each image, in shares of its size."""

from collections.abc import Iterator
from itertools import repeat
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError, Problems
from landprior_ros.files import read_lines
from landprior_ros.io.labels.parsing import parse_numbers, split_fields
from landprior_ros.io.labels.shapes import Shape, sample_of, size_of
from landprior_ros.samples import Sample

SLIGHTLY_OUT = 0.5  # of the image's size; more must be pixels


class YoloClasses(BaseModel):
    """What the numbers in a label file stand for."""

    names: dict[int, str] | list[str]
    kpt_shape: tuple[NonNegativeInt, Annotated[int, Field(ge=2, le=3)]] = (0, 3)
    kpt_names: dict[str, list[str]] = {}  # by a class's number or name


def read_yolo(path: Path | None, image: Path, classes: YoloClasses) -> list[Sample]:
    """An image with no label file is background."""
    shapes: list[Shape] = []
    size = size_of(image)
    with Problems() as problems:
        for row, (place, line) in enumerate(read_lines(path) if path else ()):
            with problems.noted():
                numbers = parse_numbers(place, repeat("a value"), split_fields(line))
                for name, shares in _parse(place, numbers, classes):
                    if np.abs(shares - 0.5).max() > 0.5 + SLIGHTLY_OUT:
                        raise InputError(f"{place}: YOLO's coordinates are shares from 0 to 1")
                    shapes.append(Shape(place, name, (shares * size).ravel(), row))
    return [sample_of(image, shapes)]


def _parse(place: str, numbers: list[float], classes: YoloClasses) -> Iterator[tuple[str, Array]]:
    names = classes.names if isinstance(classes.names, dict) else dict(enumerate(classes.names))
    index = int(numbers[0])
    if index not in names or index != numbers[0]:
        raise InputError(f"{place}: class {numbers[0]:g} has no name")
    name = names[index]
    values = np.array(numbers[1:])
    count, width = classes.kpt_shape
    if not count and len(values) >= 6 and len(values) % 2 == 0:
        yield name, values.reshape(-1, 2)
        return
    if len(values) != 4 + count * width or (values[2:4] < 0).any():
        points = f", and {count} keypoints" if count else "; keypoints need kpt_shape in data.yaml"
        raise InputError(f"{place}: a line is a class, x, y, width and height{points}")
    yield name, values[:2] + values[2:4] * [[-0.5], [0.5]]
    given = classes.kpt_names.get(str(index)) or classes.kpt_names.get(name, [])
    for number, point in enumerate(values[4:].reshape(count, width)):
        if point[2] > 0 if width > 2 else point.any():
            yield given[number] if number < len(given) else f"{name}_{number}", point[None, :2]
