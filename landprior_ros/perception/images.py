"""Images as the models take them: H×W×3, uint8, BGR."""

import io
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import PIL.Image

from landprior_ros.arrays import Array, Image
from landprior_ros.errors import InputError
from landprior_ros.files import read_bytes

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
MAX_PIXELS = 64_000_000  # about twice an 8K frame
MAX_FILE_BYTES = 512 << 20
SENSOR_BITS = (8, 10, 12, 14, 16)
SATURATED_MILLIMETRES = 65_000  # drivers write this, or 65,535, for "too far"
UNREADABLE = "not a readable image: it is empty, cut short or of an unknown format"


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
    return to_8_bits(decode(data, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH))


def to_8_bits(pixels: Array) -> Array:
    """Cameras put 10, 12 or 14 bits into 16 and do not say so; the brightest pixel does."""
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype.str[1:] != "u2":
        raise InputError(f"the pixels are {pixels.dtype}; give 8 or 16 unsigned bits")
    brightest = int(pixels.max())
    bits = next(bits for bits in SENSOR_BITS if brightest < 1 << bits)
    return (pixels >> (bits - 8)).astype(np.uint8)


def decode_depth(data: bytes | memoryview) -> Array:
    depth = decode(data, cv2.IMREAD_UNCHANGED)
    if depth.dtype != np.uint16 or depth.ndim != 2:
        raise InputError("not a depth image, which has one channel of 16 bits")
    return depth


def from_millimetres(depth: Array) -> Array:
    measured = (depth > 0) & (depth < SATURATED_MILLIMETRES)
    return np.where(measured, depth * np.float32(1e-3), np.float32(np.nan))


def read_image(path: Path, decoder: Callable[[bytes], Array] = decode_image) -> Image:
    data = read_bytes(path, MAX_FILE_BYTES)
    try:
        return decoder(data)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def decode(data: bytes | memoryview, flags: int) -> Array:
    """The size is checked in the header, since a small file can unpack to gigabytes."""
    try:
        size = PIL.Image.open(io.BytesIO(data)).size
    except PIL.Image.DecompressionBombError as error:
        raise InputError(f"the image is too large; the limit is {MAX_PIXELS:,} pixels") from error
    except (OSError, ValueError) as error:
        raise InputError(UNREADABLE) from error
    check_size(*size)
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        image = None
    if image is None:
        raise InputError(UNREADABLE)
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
