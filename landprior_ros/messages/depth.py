"""Depth messages to metres."""

import re
import struct

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.messages.camera_info import frames_differ
from landprior_ros.messages.common import Message
from landprior_ros.messages.images import packed_rows
from landprior_ros.perception.images import decode_depth, from_millimetres

PIXEL_TYPES = {"16uc1": "u2", "mono16": "u2", "32fc1": "f4"}
DEPTH_TOPIC = re.compile(r"depth(?!.*(/ir|infra|mono|left|right))", re.IGNORECASE)
COMPRESSED_HEADER = struct.Struct("<iff")  # an unused format, then A and B
SLOP_NS = 20_000_000  # between the stamps of an image and its depth
MAX_METRES = 150.0  # beyond any depth camera, and below its nearest range in millimetres
SATURATED_METRES = np.float32(65.535)  # where 16 bits of millimetres end


def is_depth(message: Message, topic: str) -> bool:
    """mono16 is as often a grey image, so it counts only on a topic that is named for depth."""
    words = (message.format if hasattr(message, "format") else message.encoding).lower()
    named = words.startswith("mono16") and bool(DEPTH_TOPIC.search(topic))
    return named or "compresseddepth" in words or words.startswith(("16uc1", "32fc1"))


def to_metres(message: Message, frame_id: str = "") -> Array:
    """Along z, and NaN where there is none. It must be aligned with the camera of `frame_id`."""
    own = message.header.frame_id
    if frames_differ(own, frame_id):
        raise InputError(
            f"the depth is in frame {own[:80]!r} and the image in {frame_id[:80]!r}; "
            "give depth that is aligned with the image"
        )
    depth = _decompressed(message) if hasattr(message, "format") else _raw(message)
    valid = (depth > 0) & (depth < MAX_METRES) & (np.abs(depth - SATURATED_METRES) > 1e-4)
    if not valid.any():
        far = (np.isfinite(depth) & (depth >= MAX_METRES)).any()
        advice = f": it is all beyond {MAX_METRES:g} m; 32FC1 holds metres, not millimetres" * int(
            far
        )
        raise InputError(f"the depth image holds no valid depth{advice}")
    return np.where(valid, depth, np.float32(np.nan))


def _raw(message: Message) -> Array:
    kind = PIXEL_TYPES.get(message.encoding.lower())
    if kind is None:
        raise InputError(f"depth is encoded as {message.encoding[:40]!r}, not as 16UC1 or 32FC1")
    pixel = np.dtype((">" if message.is_bigendian else "<") + kind)
    values = packed_rows(message, pixel.itemsize, message.height).view(pixel)
    return from_millimetres(values) if kind == "u2" else values


def _decompressed(message: Message) -> Array:
    words = message.format.lower()
    data = memoryview(message.data)
    inverse = words.startswith("32fc1")
    if "rvl" in words or (inverse and "compresseddepth" not in words):
        raise InputError(f"depth format {message.format[:40]!r} is not compressedDepth as PNG")
    if "compresseddepth" not in words:  # the plain `compressed` transport, which has no header
        return from_millimetres(decode_depth(data))
    values = decode_depth(data[COMPRESSED_HEADER.size :])
    if not inverse:
        return from_millimetres(values)
    _, a, b = COMPRESSED_HEADER.unpack_from(data)
    with np.errstate(all="ignore"):
        return np.where(values > 0, a / (values.astype(np.float32) - b), np.nan)
