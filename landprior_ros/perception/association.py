"""Which detection continues which track, by where its box was expected and by its appearance."""

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment

from landprior_ros.arrays import Array, Image
from landprior_ros.perception import boxes

THUMBNAIL = (8, 8)
DESCRIPTOR_SIZE = 3 * THUMBNAIL[0] * THUMBNAIL[1]
MIN_AFFINITY = 0.1
MIN_CORRELATION = 0.2
MIN_OVERLAP = 0.25
REACH = 1.5  # box sizes that an object may be from where it was expected


def descriptors(image: Image, xyxy: Array) -> Array:
    """Thumbnails of unit length, whose dot products are correlations."""
    last = np.subtract(image.shape[1::-1], 1)
    thumbnails = np.zeros((len(xyxy), DESCRIPTOR_SIZE))
    xyxy = np.hstack(
        [xyxy[:, :2], np.maximum(xyxy[:, :2], xyxy[:, 2:])]
    )  # one may have shrunk away
    for row, (left, top, right, bottom) in enumerate(
        boxes.clipped(xyxy, *last).astype(int).tolist()
    ):
        step = max(1, min(right - left, bottom - top) // 24)
        region = image[top : bottom + 1 : step, left : right + 1 : step]
        thumbnails[row] = cv2.resize(region, THUMBNAIL, interpolation=cv2.INTER_AREA).ravel()
    thumbnails += 1e-3 - thumbnails.mean(axis=1, keepdims=True)
    return thumbnails / np.linalg.norm(thumbnails, axis=1, keepdims=True)


def matches(
    xyxy: Array, expected: Array, correlation: Array, in_place: Array, allowed: Array
) -> tuple[Array, Array]:
    """Rows of the detections, and of their tracks. The matrices are detection × track.

    `in_place` is each track's correlation with what is now in its expected box.
    """
    sizes = np.maximum(boxes.sizes(expected), 1)
    shift = (boxes.centres(xyxy)[:, None] - boxes.centres(expected)) / sizes
    growth = np.abs(np.log(np.maximum(boxes.heights(xyxy), 1)[:, None] / sizes[:, 1]))
    # Overlap decides where there is some; a fast or small object is caught by its appearance.
    near = np.clip(1 - np.linalg.norm(shift, axis=-1) / REACH - growth, 0, 1)
    overlap = boxes.iou(xyxy, expected)
    affinity = overlap + near * correlation.clip(0) ** 2
    # A box that is drawn too wide looks different, although its object is still there.
    alike = np.maximum(correlation, in_place * (overlap > MIN_OVERLAP)) > MIN_CORRELATION
    possible = allowed & alike & (affinity > MIN_AFFINITY)
    # Squared, so that one sure match outweighs two doubtful ones along a row of parked cars.
    rows, tracks = linear_sum_assignment(possible * affinity**2, maximize=True)
    return rows[possible[rows, tracks]], tracks[possible[rows, tracks]]
