"""Things pasted in front of objects, whose boxes stay whole.

Half-hidden cars in parked rows are what a detector boxes worst, and any data set has few of them.
"""

from dataclasses import replace
from itertools import product

import cv2
import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.perception import boxes
from landprior_ros.perception.image_plane import moved
from landprior_ros.samples import DONT_CARE, Labels
from landprior_ros.training.detector.windows import Source, Window

CLUTTER_SHARE = 0.3  # of occluders are poles and hedges, cut from anywhere
ROW_SHARE = 0.65  # of the others are parked in line with the object that they hide
MAX_HIDDEN = 0.7  # an object that is hidden more no longer counts
HEIGHTS = (20, 130)  # pixels, of the objects that get one
# A body and a cabin: forward, sideways and down, as shares of the vehicle's size.
HULL = np.array(
    [
        *product((-0.5, 0.5), (-0.5, 0.5), (0.5, 0.92)),
        *product((-0.33, 0.12), (-0.37, 0.37), [0]),
        *product((-0.33, 0.33), (-0.5, 0.5), [1]),
    ]
)


def occluded(canvas: Window, source: Source, names: list[str], rng: np.random.Generator) -> Window:
    """The canvas with something in front of one of its objects of these names."""
    heights = boxes.heights(canvas.labels.xyxy)
    clear = canvas.labels.named(*names) & (canvas.labels.occlusion == 0)
    rows = np.flatnonzero(clear & (heights > HEIGHTS[0]) & (heights < HEIGHTS[1]))
    if not len(rows):
        return canvas
    target = canvas.labels[rng.choice(rows)]
    if rng.random() < CLUTTER_SHARE or not len(source.clear) or np.isnan(target.alpha[0]):
        return _with_clutter(canvas, target.xyxy[0], source, rng)
    return _with_vehicle(canvas, target, source, rng)


def _with_vehicle(
    canvas: Window, target: Labels, source: Source, rng: np.random.Generator
) -> Window:
    box, alpha, in_row = target.xyxy[0], target.alpha[0], rng.random() < ROW_SHARE
    width, height = boxes.sizes(box)
    cut = source.cut_out(height * rng.uniform(1.05, 1.7), alpha if in_row else None, rng)
    wide = cut.image.shape[1]
    # Along a row, the nearer neighbour lies toward the end of the vehicle that faces us.
    rightward = np.sin(2 * alpha) > 0 if in_row else rng.random() < 0.5
    overlap = min(width * rng.uniform(0.2, 0.75), wide)
    left = box[2] - overlap if rightward else box[0] + overlap - wide
    corner = np.array([left, box[1] + height * rng.uniform(-0.05, 0.3)]).astype(int)
    whole = moved(cut.labels, (1, 1), tuple(corner))
    shown = replace(whole, xyxy=boxes.clipped(whole.xyxy, *canvas.image.shape[1::-1]))
    if boxes.areas(shown.xyxy)[0] < 0.4 * boxes.areas(whole.xyxy)[0]:
        return canvas
    below = _covered(canvas, cut.image, _silhouette(whole), corner)
    return Window(canvas.image, Labels.concatenate([below, shown]))


def _with_clutter(canvas: Window, box: Array, source: Source, rng: np.random.Generator) -> Window:
    shapes = [((0.05, 1.2), (0.3, 1.8)), ((0.6, 0.2), (1.5, 0.45)), ((0.3, 0.6), (0.6, 1.3))]
    share = rng.uniform(*shapes[rng.integers(len(shapes))])  # a pole, a hedge or a bush
    cut = source.anywhere(np.maximum(share * boxes.sizes(box), 3), rng)
    size = np.array(cut.image.shape[1::-1])
    if boxes.coverage(np.r_[0, 0, size][None], cut.labels.xyxy).sum() > 0.1:
        return canvas
    foot = np.array([rng.uniform(box[0], box[2]), box[3] + rng.uniform(0, 0.15) * size[1]])
    corner = (foot - size * [0.5, 1]).astype(int)
    outline = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * rng.uniform(0.75, 1, (4, 2))
    return Window(canvas.image, _covered(canvas, cut.image, outline, corner))


def _silhouette(vehicle: Labels) -> Array:
    """Its outline, in shares of its box."""
    (length, width, _), alpha = np.nan_to_num(vehicle.size_lwh[0], nan=1), vehicle.alpha[0]
    x = HULL[:, :2] @ [length * np.cos(alpha), width * np.sin(alpha)]
    return np.c_[(x - x.min()) / np.ptp(x), HULL[:, 2]]


def _covered(canvas: Window, pixels: Image, outline: Array, corner: Array) -> Labels:
    """Blend the pixels within an outline into the canvas, and say what that does to its labels."""
    size, limit = np.array(pixels.shape[1::-1]), canvas.image.shape[1::-1]
    mask = np.zeros(pixels.shape[:2], np.float32)
    cv2.fillConvexPoly(mask, cv2.convexHull((outline * size).round().astype(np.int32)), 1)
    mask = cv2.GaussianBlur(mask, (3, 3), 0, borderType=cv2.BORDER_CONSTANT)
    place = boxes.clipped(np.r_[corner, corner + size], *limit).astype(int)
    left, top, right, bottom = place - np.tile(corner, 2)
    region, inside = np.s_[place[1] : place[3], place[0] : place[2]], np.s_[top:bottom, left:right]
    if boxes.sizes(place).min() > 0:
        weights = mask[inside], 1 - mask[inside]
        canvas.image[region] = cv2.blendLinear(pixels[inside], canvas.image[region], *weights)

    labels, hidden = canvas.labels, boxes.coverage(canvas.labels.xyxy, place[None])[:, 0]
    lost = hidden > np.where(labels.occlusion == 0, MAX_HIDDEN, MAX_HIDDEN / 2)
    return replace(
        labels,
        category=np.where(lost, DONT_CARE, labels.category),
        occlusion=np.maximum(labels.occlusion, hidden > 0.15),
    )
