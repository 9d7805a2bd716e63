"""Cutting views out of an image, exact to a fraction of a pixel.

An *affine* is a 2×3 matrix from an image's continuous pixel coordinates to a view's.
"""

import cv2
import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.perception import boxes

MARGIN = 0.04  # of a box's size, on each side of its crop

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
        (left, top), (right, bottom) = first * factor, last * factor
        region = image[top:bottom, left:right]
        image = cv2.resize(region, (last - first).tolist(), interpolation=cv2.INTER_AREA)
        back = then(back, scaling(1 / factor, -first))
    # OpenCV counts from the middle of the first pixel.
    back = then(then(scaling((1, 1), (0.5, 0.5)), back), scaling((1, 1), (-0.5, -0.5)))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, back, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
