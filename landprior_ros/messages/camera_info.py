"""CameraInfo messages to cameras, and back. A calibration that cannot be the image's is refused."""

import re
from typing import Literal, NamedTuple

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.messages.common import Make, Message
from landprior_ros.perception.camera import HALF_PIXEL, Camera

Rectification = Literal["auto", "raw", "rectified"]

CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
PINHOLE_COUNTS = (4, 5, 8, 12, 14)  # of coefficients that OpenCV takes
PINHOLE_MODEL = re.compile(r"|plumb.?bob|rational.*|radtan|radial.tangential|.*brown.conrady")
FISHEYE_MODEL = re.compile(r"equi(distant)?|fisheye|kannala.?brandt4?")
RECTIFIED_WORDS = {"rect", "rectified", "undistorted", "undistort", "undist"}
SAME_SHAPE = 0.01  # the relative difference of aspect ratios that rounding explains
# How far the principal point may be from the image's middle, as a share of the side. Crops move it
# along one side, mostly the short one. A matrix for another resolution moves it along both alike.
OFF_ALONG_LONG_SIDE = 0.22
OFF_ALONG_BOTH = 0.14
SHORTEST_FOCAL_LENGTH = 0.1  # of the long side; a 190° fisheye has 0.3


class Calibration(NamedTuple):
    camera: Camera
    basis: str  # which matrix is in use, in words for a log


def calibration_from(
    info: Message,
    size: tuple[int, int],
    topic: str,
    images: Rectification = "auto",
    frame_id: str = "",
) -> Calibration:
    """The camera that took the images of `size` (width, height) and `frame_id` on `topic`.

    K and D describe raw images and P rectified ones, and CameraInfo does not say which these are.
    """
    if frames_differ(info.header.frame_id, frame_id):
        raise InputError(
            f"the CameraInfo is another camera's: its frame_id is {info.header.frame_id[:80]!r}, "
            f"and the image's is {frame_id[:80]!r}"
        )
    k = np.reshape(info.k, (3, 3))
    p = np.reshape(info.p, (3, 4))[:, :3]
    if images != "raw" and _is_kitti2bags(k, p, size):
        return Calibration(Camera(p), "P, for kitti2bag's rectified images")
    # A name that says rectified is taken at its word. One that says raw is not: see kitti2bag.
    named = not RECTIFIED_WORDS.isdisjoint(re.findall("[a-z]+", topic.lower()))
    rectified = images == "rectified" or (images == "auto" and named)
    if k[0, 0] == 0 or (rectified and p[0, 0] != 0):
        basis = "P, for rectified images" if rectified else "P, as there is no K"
        return Calibration(Camera(_fitted(p, "P", info, size)), basis)
    matrix = _fitted(k, "K", info, size)
    if rectified:
        return Calibration(Camera(matrix), "K without D, for rectified images that have no P")
    return Calibration(Camera(matrix, *_lens(info)), "K and D, for raw images")


def frames_differ(one: str, other: str) -> bool:
    """An empty frame_id may be any."""
    return bool(one and other) and one.lstrip("/") != other.lstrip("/")


def check_matrix(matrix: Array, name: str, size: Array | tuple[int, int]) -> None:
    """Refuse a 3×3 matrix that no camera with images of `size` has."""
    Camera(matrix)  # finite, and with a focal length
    if np.abs(matrix[2] - (0, 0, 1)).max() > 1e-3 and matrix[2].any():
        cause = "is transposed" if not matrix[:2, 2].any() else "does not end in 0, 0, 1"
        raise InputError(f"{name} {cause}: give fx, 0, cx, 0, fy, cy, 0, 0, 1")
    centre = matrix[:2, 2]
    off = centre / size - 0.5
    along_both = off.min() > OFF_ALONG_BOTH or off.max() < -OFF_ALONG_BOTH
    if along_both or abs(off[np.argmax(size)]) > OFF_ALONG_LONG_SIDE or np.abs(off).max() > 0.5:
        which = "a smaller" if off.max() < 0 else "a larger" if off.min() > 0 else "another"
        raise InputError(
            f"{name} is for {which} image: its principal point is ({centre[0]:g}, {centre[1]:g}), "
            f"far from the middle of {size[0]}×{size[1]}"
        )
    if (focal := matrix.diagonal()[:2].min()) < SHORTEST_FOCAL_LENGTH * max(size):
        raise InputError(f"{name} has a focal length of {focal:g}; give it in pixels")


def camera_info(make: Make, header: Message, camera: Camera, size: tuple[int, int]) -> Message:
    """P has no baseline: the header's frame is this camera's own."""
    count = max(len(camera.distortion), 4 if camera.fisheye else 5)
    pinhole = "plumb_bob" if count == 5 else "rational_polynomial"
    return make(
        "sensor_msgs/CameraInfo",
        header=header,
        width=size[0],
        height=size[1],
        distortion_model="equidistant" if camera.fisheye else pinhole,
        d=np.pad(camera.distortion, (0, count - len(camera.distortion))),
        k=camera.matrix.ravel(),
        r=np.eye(3).ravel(),
        p=np.c_[camera.matrix, np.zeros(3)].ravel(),
    )


def _lens(info: Message) -> tuple[Array, bool]:
    """The coefficients, and whether they are a fisheye's."""
    model = info.distortion_model.strip().lower()
    coefficients = np.array(info.d, float)
    if FISHEYE_MODEL.fullmatch(model) and len(coefficients) >= 4 and not coefficients[4:].any():
        return coefficients[:4], True
    if not coefficients.any():
        return np.zeros(0), False
    if PINHOLE_MODEL.fullmatch(model) and len(coefficients) in PINHOLE_COUNTS:
        return coefficients, False
    raise InputError(
        f"cannot use distortion model {info.distortion_model[:40]!r} with {len(coefficients)} "
        "coefficients; plumb_bob and rational_polynomial take 4, 5, 8, 12 or 14, and equidistant 4"
    )


def _is_kitti2bags(k: Array, p: Array, size: tuple[int, int]) -> bool:
    """It sends KITTI's rectified 1242×375 frames as `image_raw`, with the 1392×512 sensor's K."""
    k_off, p_off = (np.hypot(*(m[:2, 2] - np.divide(size, 2))) / np.hypot(*size) for m in (k, p))
    shaped = 3.2 < size[0] / size[1] < 3.4 and 0.7 * k[0, 0] < p[0, 0] < 0.85 * k[0, 0]
    return bool(shaped and k_off > 0.04 and p_off < 0.025)


def _fitted(matrix: Array, name: str, info: Message, size: tuple[int, int]) -> Array:
    """The matrix for the image as it arrives: cut to the ROI, binned, and perhaps resized."""
    binning = np.maximum([info.binning_x, info.binning_y], 1)
    corner = np.array([info.roi.x_offset, info.roi.y_offset])
    sensor = np.array([info.width, info.height])
    if not sensor.all():
        sensor = size * binning + 2 * corner
    elif tuple(sensor[::-1]) == size:
        # Some drivers swap width and height. A turned image looks the same, but K does not fit it.
        sensor = min(sensor, sensor[::-1], key=lambda own: np.hypot(*(matrix[:2, 2] - own / 2)))
    region = np.array([info.roi.width or sensor[0], info.roi.height or sensor[1]])
    scale = 1 / binning
    if info.width and tuple(region // binning) != size:
        resize = size / (region * scale)
        if abs(resize[0] / resize[1] - 1) > SAME_SHAPE:
            expected = "×".join(map(str, region // binning))
            raise InputError(f"the calibration is for {expected} images, not {size[0]}×{size[1]}")
        scale = scale * resize
    check_matrix(matrix, name, sensor)
    offset = (HALF_PIXEL - corner) * scale - HALF_PIXEL
    whole = np.r_[matrix[:2], [[0, 0, 1]]]  # some drivers leave out the last 1
    return np.array([[scale[0], 0, offset[0]], [0, scale[1], offset[1]], [0, 0, 1]]) @ whole
