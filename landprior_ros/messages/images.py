"""Image and CompressedImage messages to BGR arrays, and back."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
from rosbags.image import image_to_cvimage

from landprior_ros.arrays import Array, Image
from landprior_ros.errors import InputError
from landprior_ros.messages.common import Make, Message
from landprior_ros.perception.images import check_size, decode, to_8_bits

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
    "16uc3": "bgr16",
    "uyvy": "yuv422",
    "yuyv": "yuv422_yuy2",
}
# Half as many rows of colour follow the rows of brightness, which neither converter expects.
PLANAR = {"nv12": cv2.COLOR_YUV2BGR_NV12, "nv21": cv2.COLOR_YUV2BGR_NV21}
VIDEO_CODECS = {"h264": r"h\.?264|x264|\bavc", "hevc": r"h\.?265|x265|hevc"}
AS_STORED = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
NUMPY_2_CORE = b"numpy._core._multiarray_umath"  # what a module built for NumPy 2 imports

Convert = Callable[[Message, str], Image]


def to_bgr(message: Message) -> Image:
    encoding, pixels = _decompressed(message) if hasattr(message, "format") else _raw(message)
    if pixels.itemsize == 2:
        if encoding.endswith("a16"):  # an opaque alpha would pass for the brightest pixel
            pixels = pixels[..., :3]
        encoding = re.sub("a?16$", "8", encoding)
    pixels = np.ascontiguousarray(to_8_bits(pixels))
    height, width = pixels.shape[:2]
    size = {"height": height, "width": width, "step": pixels[0].nbytes}
    plain: Message = SimpleNamespace(
        encoding=encoding, is_bigendian=False, data=pixels.ravel(), **size
    )
    # Messages of rosbags come from the command line, which leaves ROS's libraries alone.
    convert = image_to_cvimage if hasattr(message, "__msgtype__") else live_converter()
    try:
        if encoding in PLANAR:
            return cv2.cvtColor(pixels, PLANAR[encoding])
        return convert(plain, "bgr8")
    except (cv2.error, TypeError) as error:  # cv_bridge's own error is a TypeError
        raise InputError(f"cannot convert a {width}×{height} {encoding} image") from error


def video_codec(message: Message) -> str | None:
    """FFmpeg's name for it, if the message is a packet of video."""
    words = getattr(message, "format", "").lower()
    return next((name for name, signs in VIDEO_CODECS.items() if re.search(signs, words)), None)


def packed_rows(message: Message, bytes_per_pixel: int, rows: int) -> Array:
    """An Image's bytes without their padding, if they are as many as it says."""
    width = message.width
    step = message.step
    size = len(message.data)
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
def live_converter() -> Convert:
    """cv_bridge if it was built for this NumPy's major version, and rosbags-image otherwise.

    Calling one that was not can end the process, so its binary is read and not tried.
    """
    package = find_spec("cv_bridge")
    folder = package and package.origin and Path(package.origin).parent
    binary = next(folder.glob("boost/cv_bridge_boost*"), None) if folder else None
    if binary and (NUMPY_2_CORE in binary.read_bytes()) != np.__version__.startswith("1."):
        with suppress(ImportError):
            from cv_bridge import CvBridge

            return CvBridge().imgmsg_to_cv2
    return image_to_cvimage


def _raw(message: Message) -> tuple[str, Array]:
    """The encoding, and rows × columns × channels."""
    encoding = ALIASES.get(message.encoding.lower(), message.encoding.lower())
    if encoding not in BYTES_PER_PIXEL:
        raise InputError(f"encoding {message.encoding[:40]!r} is not a known colour or grey one")
    rows = message.height * 3 // 2 if encoding in PLANAR else message.height
    pixels = packed_rows(message, BYTES_PER_PIXEL[encoding], rows)
    if encoding.endswith("16"):
        pixels = pixels.view(">u2" if message.is_bigendian else "<u2")
    return encoding, pixels.reshape(rows, message.width, -1)


def _decompressed(message: Message) -> tuple[str, Array]:
    """`format` starts with the camera's encoding, but colour is always stored as BGR."""
    words = message.format.lower()
    if "compresseddepth" in words:
        raise InputError("this is a depth image; give the colour or grey one")
    if codec := video_codec(message):
        raise InputError(f"this is {codec} video; give its decoded images, or use `landprior run`")
    pixels = to_8_bits(decode(memoryview(message.data), AS_STORED))
    bayer = re.match(r"bayer_(rggb|bggr|gbrg|grbg)", words)
    return "bgr8" if pixels.ndim == 3 else f"{bayer[0]}8" if bayer else "mono8", pixels
