"""Calibration files that users give beside their images: of ROS, OpenCV, Kalibr or KITTI."""

import logging
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, FiniteFloat, NonNegativeInt

from landprior_ros.arrays import Image
from landprior_ros.errors import InputError
from landprior_ros.files import read_text
from landprior_ros.io.labels.kitti_calibration import read_camera
from landprior_ros.io.labels.parsing import read_xml
from landprior_ros.io.recordings.stream import RecordedFrame, Stream, say_once
from landprior_ros.messages.camera_info import Rectification, calibration_from, check_matrix
from landprior_ros.messages.common import Message
from landprior_ros.messages.without_ros import make
from landprior_ros.perception.camera import Camera
from landprior_ros.schema import parse_yaml, validate

# What OpenCV writes and no YAML parser takes, and the end of what `ros2 topic echo` prints.
NOT_YAML = re.compile(r"%YAML:[\d.]+|!!opencv-matrix|^---\s*\Z", re.MULTILINE)

Size = tuple[int, int]


def _flat(matrix: Any) -> Any:
    """The numbers of a matrix, whether under `data`, as rows, or in one list."""
    values = matrix.get("data") if isinstance(matrix, dict) else matrix
    if isinstance(values, list) and all(isinstance(row, list) for row in values):
        return [value for row in values for value in row]
    return values


def _field(*names: str, **limits: Any) -> Any:
    return Field(validation_alias=AliasChoices(*names), **limits)


Numbers = Annotated[list[FiniteFloat], BeforeValidator(_flat)]


class CalibrationFile(BaseModel):
    """As ROS's camera_calibration saves it, and under the names that OpenCV's samples use."""

    width: NonNegativeInt = _field("image_width", "width", default=0, lt=1 << 20)
    height: NonNegativeInt = _field("image_height", "height", default=0, lt=1 << 20)
    k: Numbers = _field(
        "camera_matrix", "cameraMatrix", "mtx", "K", "k", min_length=9, max_length=9
    )
    d: Numbers | None = _field(
        *("distortion_coefficients", "distortion_coeffs", "dist_coeffs", "dist_coeff"),
        *("distCoeffs", "dist", "D", "d"),
        default=None,
    )
    p: Numbers = _field(
        "projection_matrix", "P", "p", default=[0.0] * 12, min_length=12, max_length=12
    )
    distortion_model: str = "plumb_bob"
    fisheye_model: bool = False


class KalibrCamera(BaseModel):
    camera_model: str = Field("pinhole", pattern="^pinhole$")
    intrinsics: list[FiniteFloat] = Field(min_length=4, max_length=4)  # fx, fy, cx, cy
    resolution: tuple[NonNegativeInt, NonNegativeInt]
    distortion_model: str = "none"
    distortion_coeffs: list[FiniteFloat] = []


def calibrated(stream: Stream, path: Path, rectification: Rectification = "auto") -> Stream:
    """The stream with this calibration file, or folder of KITTI's, in place of its own."""
    camera_for = _reader(path, stream.topic, rectification)

    def read(frame: RecordedFrame) -> tuple[Image, Camera]:
        image, _ = frame.read()
        return image, camera_for(frame.name, (image.shape[1], image.shape[0]))

    return replace(stream, frames=(replace(f, read=partial(read, f)) for f in stream.frames))


def _reader(path: Path, topic: str, rectification: Rectification) -> Callable[[str, Size], Camera]:
    if path.is_dir():
        return lambda name, size: _fitting(read_camera(own := path / f"{name}.txt"), own, size)
    if path.suffix.lower() not in (".yaml", ".yml", ".json", ".xml"):
        camera = read_camera(path)
        return lambda _, size: _fitting(camera, path, size)
    info = _read_info(path, topic)
    tell = say_once(logging.INFO)

    def from_info(_: str, size: Size) -> Camera:
        try:
            camera, basis = calibration_from(info, size, topic, rectification)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        tell(f"{path}: using {basis}")
        return camera

    return from_info


def _fitting(camera: Camera, path: Path, size: Size) -> Camera:
    check_matrix(camera.matrix, f"{path}: P2", size)
    return camera


def _read_info(path: Path, topic: str) -> Message:
    """The file as a CameraInfo."""
    values: Any
    if path.suffix.lower() == ".xml":
        values = {
            entry.tag: entry.findtext("data", "").split() or (entry.text or "").strip()
            for entry in read_xml(path)
        }
    else:
        values = parse_yaml(NOT_YAML.sub("", read_text(path)).expandtabs(), str(path))
    if isinstance(values, dict) and "cam0" in values:
        values = _from_kalibr(values, path, topic)
    file = validate(CalibrationFile, values, str(path))
    if file.d is None and (odd := [key for key in values if re.search("coef", str(key), re.I)]):
        raise InputError(f"{path}: if {odd[0]} is the lens's, call it distortion_coefficients")
    return make(
        "sensor_msgs/CameraInfo",
        width=file.width,
        height=file.height,
        k=np.array(file.k),
        d=np.array(file.d or []),
        p=np.array(file.p),
        distortion_model="equidistant" if file.fisheye_model else file.distortion_model,
    )


def _from_kalibr(chain: dict[str, Any], path: Path, topic: str) -> dict[str, Any]:
    """Of several cameras, the one whose `rostopic` is the images'."""
    cameras = {name: own for name, own in chain.items() if isinstance(own, dict)}
    wanted = topic.removesuffix("/compressed").strip("/")
    named = [n for n, own in cameras.items() if str(own.get("rostopic")).strip("/") == wanted]
    if len(cameras) != 1 and len(named) != 1:
        raise InputError(
            f"{path}: holds {len(cameras)} cameras, and no rostopic tells which took these images; "
            "give a file that holds only that one, as cam0"
        )
    [name] = named or cameras
    camera = validate(KalibrCamera, cameras[name], f"{path}: {name}")
    fx, fy, cx, cy = camera.intrinsics
    return {
        "width": camera.resolution[0],
        "height": camera.resolution[1],
        "k": [fx, 0, cx, 0, fy, cy, 0, 0, 1],
        "d": camera.distortion_coeffs,
        "distortion_model": camera.distortion_model,
    }
