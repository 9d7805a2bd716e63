"""CameraInfo messages to cameras, and back."""

from types import SimpleNamespace
from typing import Literal

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.messages.common import Make, Message
from landprior_ros.perception.camera import HALF_PIXEL, Camera

Rectification = Literal["auto", "raw", "rectified"]

CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
COEFFICIENTS = {"plumb_bob": (4, 5), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}
FAR_OFF_CENTRE = 0.05  # of the image's diagonal
SAME_SHAPE = 0.01  # the relative difference of aspect ratios that rounding explains


def camera_from(
    info: Message, size: tuple[int, int], topic: str, images: Rectification = "auto"
) -> Camera:
    """The camera that took the images of `size` (width, height) on `topic`.

    K and D describe raw images and P rectified ones, and CameraInfo does not say which these are.
    """
    k, p = np.reshape(info.k, (3, 3)), np.reshape(info.p, (3, 4))[:, :3]
    if images != "raw" and _only_p_fits(info, k, p, size):
        return Camera(p)
    # A name with `rect` is taken at its word. One with `raw` is not: see `_only_p_fits`.
    rectified = images == "rectified" or (
        images == "auto" and "rect" in topic.replace("/", "_").split("_")
    )
    if k[0, 0] == 0 or (rectified and p[0, 0] != 0):
        return Camera(_fitted(p, info, size))

    distortion = np.array(() if rectified else info.d, float)
    fisheye = info.distortion_model == "equidistant" and len(distortion) > 0
    if (fisheye or distortion.any()) and len(distortion) not in COEFFICIENTS.get(
        info.distortion_model, ()
    ):
        raise InputError(
            f"cannot use distortion model {info.distortion_model[:40]!r} with {len(distortion)} "
            f"coefficients; known are {', '.join(COEFFICIENTS)}"
        )
    distortion = distortion if fisheye or distortion.any() else np.zeros(0)
    return Camera(_fitted(k, info, size), distortion, fisheye)


def in_lower_case(info: Message) -> Message:
    """ROS 1 calls the matrices K, D, R and P."""
    return SimpleNamespace(**{name.lower(): value for name, value in vars(info).items()})


def camera_info(make: Make, header: Message, camera: Camera, size: tuple[int, int]) -> Message:
    """P has no baseline: the header's frame is this camera's own."""
    distortion = np.pad(
        camera.distortion, (0, 0 if camera.fisheye else max(0, 5 - len(camera.distortion)))
    )
    return make(
        "sensor_msgs/CameraInfo",
        header=header,
        width=size[0],
        height=size[1],
        distortion_model=next(
            name for name, counts in reversed(COEFFICIENTS.items()) if len(distortion) in counts
        ),
        d=distortion,
        k=camera.matrix.ravel(),
        r=np.eye(3).ravel(),
        p=np.c_[camera.matrix, np.zeros(3)].ravel(),
    )


def _only_p_fits(info: Message, k: Array, p: Array, size: tuple[int, int]) -> bool:
    """kitti2bag sends rectified, cropped frames as `image_raw`, beside the whole sensor's K."""
    if max(info.binning_x, info.binning_y) > 1 or info.roi.width:
        return False
    k_off, p_off = (np.hypot(*(m[:2, 2] - np.divide(size, 2))) / np.hypot(*size) for m in (k, p))
    return bool(k[0, 0] != 0 and k_off > FAR_OFF_CENTRE and p_off < FAR_OFF_CENTRE / 2)


def _fitted(matrix: Array, info: Message, size: tuple[int, int]) -> Array:
    """The matrix for the image as it arrives: cut to the ROI, binned, and perhaps resized."""
    binning = np.maximum([info.binning_x, info.binning_y], 1)
    region = np.array([info.roi.width or info.width, info.roi.height or info.height])
    scale = 1 / binning
    if region.all() and sorted(region // binning) != sorted(size):  # some swap width and height
        resize = size / (region * scale)
        if abs(resize[0] / resize[1] - 1) > SAME_SHAPE:
            expected = "×".join(map(str, region // binning))
            raise InputError(f"the calibration is for {expected} images, not {size[0]}×{size[1]}")
        scale = scale * resize
    offset = (HALF_PIXEL - np.array([info.roi.x_offset, info.roi.y_offset])) * scale - HALF_PIXEL
    return np.array([[scale[0], 0, offset[0]], [0, scale[1], offset[1]], [0, 0, 1]]) @ matrix
