"""A calibration that users give beside their images."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import BaseModel, FiniteFloat, NonNegativeInt, model_validator

from landprior_ros.arrays import Image
from landprior_ros.errors import InputError
from landprior_ros.io.labels.kitti_calibration import read_camera
from landprior_ros.io.recordings.stream import Frame, Stream
from landprior_ros.messages.camera_info import camera_from
from landprior_ros.messages.without_ros import make
from landprior_ros.perception.camera import Camera
from landprior_ros.schema import read_yaml


class _Matrix(BaseModel):
    data: list[FiniteFloat]


class RosCalibration(BaseModel):
    """What ROS's camera_calibration saves."""

    image_width: NonNegativeInt
    image_height: NonNegativeInt
    camera_matrix: _Matrix
    distortion_model: str = "plumb_bob"
    distortion_coefficients: _Matrix = _Matrix(data=[])

    @model_validator(mode="after")
    def _is_square(self) -> "RosCalibration":
        if len(self.camera_matrix.data) != 9:
            raise ValueError("camera_matrix needs 9 numbers")
        return self


def calibrated(stream: Stream, path: Path) -> Stream:
    """The stream with a ROS YAML file, a KITTI file, or a folder of those, in place of its own."""
    camera_for = _reader(path)

    def read(frame: Frame) -> tuple[Image, Camera]:
        image, _ = frame.read()
        return image, camera_for(frame, image)

    return replace(stream, frames=(replace(f, read=partial(read, f)) for f in stream.frames))


def _reader(path: Path) -> Callable[[Frame, Image], Camera]:
    if path.is_dir():
        return lambda frame, _: read_camera(path / f"{frame.name}.txt")
    if path.suffix.lower() not in (".yaml", ".yml"):
        camera = read_camera(path)
        return lambda *_: camera

    file = read_yaml(RosCalibration, path)
    info = make(
        "sensor_msgs/CameraInfo",
        width=file.image_width,
        height=file.image_height,
        k=np.array(file.camera_matrix.data),
        d=np.array(file.distortion_coefficients.data),
        distortion_model=file.distortion_model,
    )

    def from_yaml(_: Frame, image: Image) -> Camera:
        try:
            return camera_from(info, (image.shape[1], image.shape[0]), "", "raw")
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    return from_yaml
