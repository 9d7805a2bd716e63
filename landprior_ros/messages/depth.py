"""Depth messages to metres."""

import struct

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.messages.common import Message
from landprior_ros.messages.images import packed_rows
from landprior_ros.perception.images import decode_depth, from_millimetres

PIXEL_TYPES = {"16uc1": "u2", "mono16": "u2", "32fc1": "f4"}
COMPRESSED_HEADER = struct.Struct("<iff")  # an unused format, then A and B
SLOP_NS = 20_000_000  # between the stamps of an image and its depth


def is_depth(message: Message) -> bool:
    """mono16 is as often a grey image, so it counts only where it is given as depth."""
    if hasattr(message, "format"):
        return "compresseddepth" in message.format.lower()
    return message.encoding.lower() in ("16uc1", "32fc1")


def to_metres(message: Message, frame_id: str = "") -> Array:
    """Along z, and NaN where there is none. It must be aligned with the camera of `frame_id`."""
    own, wanted = message.header.frame_id.lstrip("/"), frame_id.lstrip("/")
    if own and wanted and own != wanted:
        raise InputError(
            f"the depth is in frame {own[:80]!r} and the image in {wanted[:80]!r}; "
            "give depth that is aligned with the image"
        )
    depth = _decompressed(message) if hasattr(message, "format") else _raw(message)
    valid = np.isfinite(depth) & (depth > 0)
    if not valid.any():
        raise InputError("the depth image holds no valid depth")
    return np.where(valid, depth, np.float32(np.nan))


def _raw(message: Message) -> Array:
    kind = PIXEL_TYPES.get(message.encoding.lower())
    if kind is None:
        raise InputError(f"depth is encoded as {message.encoding[:40]!r}, not as 16UC1 or 32FC1")
    pixel = np.dtype((">" if message.is_bigendian else "<") + kind)
    values = packed_rows(message, pixel.itemsize, message.height).view(pixel)
    return from_millimetres(values) if kind == "u2" else values


def _decompressed(message: Message) -> Array:
    words, data = message.format.lower(), memoryview(message.data)
    if "compresseddepth" not in words or "rvl" in words:
        raise InputError(f"depth format {message.format[:40]!r} is not compressedDepth as PNG")
    values = decode_depth(data[COMPRESSED_HEADER.size :])
    if not words.startswith("32fc1"):
        return from_millimetres(values)
    _, a, b = COMPRESSED_HEADER.unpack_from(data)
    with np.errstate(all="ignore"):
        return np.where(values > 0, a / (values.astype(np.float32) - b), np.nan)
