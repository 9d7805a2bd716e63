"""Image and CompressedImage messages to BGR arrays, and back."""

import contextlib
import io
from collections.abc import Callable
from functools import cache
from types import SimpleNamespace

import cv2
import numpy as np
from rosbags.image import image_to_cvimage

from landprior_ros.arrays import Array, Image
from landprior_ros.errors import InputError
from landprior_ros.messages.common import Make, Message
from landprior_ros.perception.images import check_size, decode_image

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")

_CHANNELS = {"mono": 1, "rgb": 3, "bgr": 3, "rgba": 4, "bgra": 4}
_CHANNELS |= {f"bayer_{order}": 1 for order in ("rggb", "bggr", "gbrg", "grbg")}
BYTES_PER_PIXEL = {
    f"{name}{bits}": n * bits // 8 for name, n in _CHANNELS.items() for bits in (8, 16)
}
BYTES_PER_PIXEL |= {"yuv422": 2, "yuv422_yuy2": 2, "nv12": 1, "nv21": 1}
ALIASES = {
    "8uc1": "mono8",
    "8uc3": "bgr8",
    "8uc4": "bgra8",
    "uyvy": "yuv422",
    "yuyv": "yuv422_yuy2",
}
# Half as many rows of colour follow the rows of brightness, which neither converter expects.
PLANAR = {"nv12": cv2.COLOR_YUV2BGR_NV12, "nv21": cv2.COLOR_YUV2BGR_NV21}


def to_bgr(message: Message) -> Image:
    if hasattr(message, "format"):
        if "compresseddepth" in message.format.lower():
            raise InputError("this is a depth image; give the colour or grey one")
        return decode_image(memoryview(message.data))

    encoding = ALIASES.get(message.encoding.lower(), message.encoding.lower())
    if encoding not in BYTES_PER_PIXEL:
        raise InputError(f"encoding {message.encoding[:40]!r} is not a known colour or grey one")
    width, height = message.width, message.height
    rows = height * 3 // 2 if encoding in PLANAR else height
    packed = packed_rows(message, BYTES_PER_PIXEL[encoding], rows)
    try:
        if encoding in PLANAR:
            return cv2.cvtColor(packed, PLANAR[encoding])
        return converter()(_plain(packed, encoding, bool(message.is_bigendian)))
    except (cv2.error, TypeError) as error:  # cv_bridge's own error is a TypeError
        raise InputError(f"cannot convert a {width}×{height} {encoding} image") from error


def packed_rows(message: Message, bytes_per_pixel: int, rows: int) -> Array:
    """An Image's bytes without their padding, if they are as many as it says."""
    width, step, size = message.width, message.step, len(message.data)
    check_size(width, message.height)
    if step < (used := width * bytes_per_pixel):
        raise InputError(
            f"step is {step}, but a row of {width} {message.encoding} pixels takes {used} bytes"
        )
    if size != rows * step:
        raise InputError(f"data has {size} bytes, but {rows} rows of {step} are declared")
    return np.ascontiguousarray(np.frombuffer(message.data, np.uint8).reshape(rows, step)[:, :used])


def image_message(make: Make, header: Message, image: Image) -> Message:
    height, width = image.shape[:2]
    layout = {"height": height, "width": width, "encoding": "bgr8", "step": 3 * width}
    return make("sensor_msgs/Image", header=header, data=image.ravel(), **layout)


@cache
def converter() -> Callable[[Message], Image]:
    """cv_bridge where there is a working one, and rosbags-image elsewhere."""
    try:
        # One built for NumPy 1 prints a page of advice under NumPy 2, before it fails.
        with contextlib.redirect_stderr(io.StringIO()):
            from cv_bridge import CvBridge

            bridge = CvBridge()
            bridge.imgmsg_to_cv2(_plain(np.zeros((1, 3), np.uint8), "rgb8", False), "bgr8")
    except Exception:  # a broken build fails in many ways
        return lambda message: image_to_cvimage(message, "bgr8")
    return lambda message: bridge.imgmsg_to_cv2(message, "bgr8")


def _plain(rows: np.ndarray, encoding: str, is_bigendian: bool) -> Message:
    """An Image message without row padding."""
    height, step = rows.shape
    size = {"height": height, "width": step // BYTES_PER_PIXEL[encoding], "step": step}
    return SimpleNamespace(encoding=encoding, is_bigendian=is_bigendian, data=rows.ravel(), **size)
