"""KITTI's calibration files, as the object, tracking and raw sets each write them."""

from itertools import repeat
from pathlib import Path

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.files import read_lines
from landprior_ros.io.labels.parsing import parse_numbers, split_fields
from landprior_ros.perception.camera import Camera


def read_matrix(path: Path, names: tuple[str, ...], shape: tuple[int, int]) -> Array:
    """The matrix stored under any one of `names`."""
    wanted = {name.casefold() for name in names}
    for place, line in read_lines(path):
        name, *values = split_fields(line.replace(":", " ", 1))
        if name.casefold() in wanted:
            numbers = parse_numbers(place, repeat(f"a value of {name}"), values)
            if len(numbers) != shape[0] * shape[1]:
                raise InputError(f"{place}: {name} needs {shape[0]}×{shape[1]} numbers")
            return np.reshape(numbers, shape)
    raise InputError(f"{path}: not a KITTI calibration: it has no {' or '.join(names)} line")


def read_camera(path: Path) -> Camera:
    """The rectified left colour camera, which the labels are drawn on."""
    projection = read_matrix(path, ("P2", "P_rect_02"), (3, 4))
    try:
        return Camera.from_projection(projection)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def read_motion(path: Path) -> Array:
    """A raw drive's rigid motion, 3×4."""
    return np.c_[read_matrix(path, ("R",), (3, 3)), read_matrix(path, ("T",), (3, 1))]


def scanner_to_camera(camera: Camera, rectification: Array, to_reference: Array) -> Array:
    """3×4, from the laser scanner's frame into this camera's own."""
    motion = rectification @ to_reference
    motion[:, 3] -= camera.origin
    return motion
