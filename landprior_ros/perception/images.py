"""Images as the models take them: H×W×3, uint8, BGR."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.errors import InputError
from landprior_ros.files import read_bytes

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
MAX_PIXELS = 64_000_000  # about twice an 8K frame
MAX_FILE_BYTES = 512 << 20


def check_size(width: int, height: int) -> None:
    if width * height == 0:
        raise InputError(f"the image is empty ({width}×{height})")
    if width * height > MAX_PIXELS:
        raise InputError(f"the image is {width}×{height}; the limit is {MAX_PIXELS:,} pixels")


def check_image(image: Image) -> None:
    if not isinstance(image, np.ndarray):
        raise InputError(f"expected an image as a NumPy array, got {type(image).__name__}")
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
        raise InputError(f"expected an H×W×3 uint8 BGR image, got {image.dtype} {image.shape}")
    check_size(image.shape[1], image.shape[0])


def decode_image(data: bytes | memoryview) -> Image:
    """Turned as its EXIF says, with grey, alpha and 16 bits made into BGR."""
    return _decoded(data, cv2.IMREAD_COLOR)


def decode_depth(data: bytes | memoryview) -> Array:
    depth = _decoded(data, cv2.IMREAD_UNCHANGED)
    if depth.dtype != np.uint16 or depth.ndim != 2:
        raise InputError("not a depth image, which has one channel of 16 bits")
    return depth


def from_millimetres(depth: Array) -> Array:
    return np.where(depth > 0, depth * np.float32(1e-3), np.float32(np.nan))


def read_image(path: Path, decode: Callable[[bytes], Array] = decode_image) -> Image:
    data = read_bytes(path, MAX_FILE_BYTES)
    try:
        return decode(data)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _decoded(data: bytes | memoryview, flags: int) -> Array:
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        image = None
    if image is None:
        raise InputError("not a readable image: it is empty, cut short or of an unknown format")
    check_size(image.shape[1], image.shape[0])
    return image


def shrunk(image: Image, max_pixels: int) -> Image:
    """The image with its proportions kept and at most `max_pixels`; small ones stay as they are."""
    height, width = image.shape[:2]
    scale = (max_pixels / (width * height)) ** 0.5
    if scale >= 1:
        return image
    size = max(1, int(width * scale)), max(1, int(height * scale))
    # Exact halvings are fast and do not alias, and leave a step small enough to be bilinear.
    while image.shape[1] >= 2 * size[0] and image.shape[0] >= 2 * size[1]:
        image = cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))
    return cv2.resize(image, size)
