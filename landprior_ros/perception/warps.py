"""Cutting views out of an image, exact to a fraction of a pixel.

An *affine* is a 2×3 matrix from an image's continuous pixel coordinates to a view's.
"""

import cv2
import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.perception import boxes

MARGIN = 0.04  # of a box's size, on each side of its crop
ALIASING_STEP = 1.8  # pixels between samples

Size = tuple[int, int]  # width, height


def scaling(scale: Array | tuple[float, float], shift: Array | tuple[float, float]) -> Array:
    return np.c_[np.diag(scale), shift].astype(float)


def then(first: Array, second: Array) -> Array:
    return second @ np.r_[first, [[0, 0, 1]]]


def inverse(affine: Array) -> Array:
    return cv2.invertAffineTransform(affine)


def filling(box: Array, size: Size) -> Array:
    """The affine under which a box, with its margin, fills a view."""
    scale = size / (boxes.sizes(box) * (1 + 2 * MARGIN))
    return scaling(scale, np.divide(size, 2) - scale * boxes.centres(box))


def warped(image: Image, affine: Array, size: Size) -> Image:
    """The view; beyond the image, its border goes on."""
    back = inverse(affine)
    factor = np.clip(np.linalg.norm(back[:, :2], axis=1), 1, image.shape[1::-1]).astype(int)
    if factor.max() > 1:  # bilinear sampling would skip pixels, so average them first
        seen = back @ [[0, size[0], 0, size[0]], [0, 0, size[1], size[1]], [1, 1, 1, 1]]
        cells = image.shape[1::-1] // factor
        first = np.clip(seen.min(axis=1) // factor - 1, 0, cells - 1).astype(int)
        last = np.clip(seen.max(axis=1) // factor + 2, first + 1, cells).astype(int)
        left, top = first * factor
        right, bottom = last * factor
        region = image[top:bottom, left:right]
        image = cv2.resize(region, (last - first).tolist(), interpolation=cv2.INTER_AREA)
        back = then(back, scaling(1 / factor, -first))
    # OpenCV counts from the middle of the first pixel.
    back = then(then(scaling((1, 1), (0.5, 0.5)), back), scaling((1, 1), (-0.5, -0.5)))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, back, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def crops(image: Image, xyxy: Array, side: int, margin: float) -> Array:
    """N×side×side×3: each box with its margin, squeezed to a square. Beyond the image is black."""
    result = np.empty((len(xyxy), side, side, 3), np.uint8)
    steps = boxes.sizes(xyxy) * (1 + 2 * margin) / side
    corners = boxes.centres(xyxy) - steps * side / 2
    # Bilinear sampling would skip pixels of a large box, so that is cut from a halved image.
    octaves = np.log2(np.maximum(np.sqrt(steps.prod(axis=1)) / ALIASING_STEP, 0.5)) + 1
    halved = [image]
    for crop, step, corner, octave in zip(result, steps, corners, octaves.astype(int), strict=True):
        while len(halved) <= octave and min(halved[-1].shape[:2]) > 1:
            rows, columns = (length // 2 for length in halved[-1].shape[:2])
            halved.append(cv2.resize(halved[-1][: 2 * rows, : 2 * columns], (columns, rows)))
        level = min(octave, len(halved) - 1)
        x, y = (corner + step / 2) / 2**level - 0.5
        back = np.array([[step[0] / 2**level, 0, x], [0, step[1] / 2**level, y]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        cv2.warpAffine(halved[level], back, (side, side), crop, flags)
    return result
