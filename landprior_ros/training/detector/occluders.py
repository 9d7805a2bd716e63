"""Things pasted in front of objects, whose boxes stay whole.

Half-hidden cars in parked rows are what a detector boxes worst, and any data set has few of them.
"""

from dataclasses import replace

import cv2
import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.perception import boxes
from landprior_ros.perception.image_plane import moved
from landprior_ros.samples import DONT_CARE
from landprior_ros.training.detector.mix import Targets
from landprior_ros.training.detector.windows import Source, Window, cut, truncated
from landprior_ros.training.photometric import recoloured

CLUTTER_SHARE = 0.3  # of occluders are poles and hedges, cut from anywhere
ROW_SHARE = 0.65  # of the others are parked in line with the object that they hide
MAX_HIDDEN = 0.7  # an object that is hidden more no longer counts
# The least and greatest width and height of a pole, a hedge and a bush, in the object's.
CLUTTER = [((0.05, 1.2), (0.3, 1.8)), ((0.6, 0.2), (1.5, 0.45)), ((0.3, 0.6), (0.6, 1.3))]


def occluded(window: Window, row: int, source: Source, rng: np.random.Generator) -> Window:
    """The window with something in front of one of its objects. New labels come last."""
    target = window.labels[row]
    if rng.random() < CLUTTER_SHARE or not len(source.clear):
        return _with_clutter(window, target.xyxy[0], rng)
    box = target.xyxy[0]
    alpha = target.alpha[0]
    in_row = rng.random() < ROW_SHARE and np.isfinite(alpha)
    width, height = boxes.sizes(box)
    vehicle, opacity = source.cut_out(
        height * rng.uniform(1.05, 1.7), alpha if in_row else None, rng
    )
    wide = vehicle.image.shape[1]
    # Along a row, the nearer neighbour lies toward the end of the vehicle that faces us.
    rightward = np.sin(2 * alpha) > 0 if in_row else rng.random() < 0.5
    overlap = min(width * rng.uniform(0.15, 0.7), wide)
    left = box[2] - overlap if rightward else box[0] + overlap - wide
    corner = np.array([left, box[1] + height * rng.uniform(-0.05, 0.3)])
    return pasted(window, vehicle, opacity, corner.astype(int), rng)


def pasted(
    window: Window, thing: Window, opacity: Array, corner: Array, rng: np.random.Generator
) -> Window:
    own = truncated(moved(thing.labels, (1, 1), tuple(corner)), np.array(window.image.shape[1::-1]))
    below = _covered(window, recoloured(thing.image, rng, 0.5), opacity, corner)
    return Window(window.image, Targets.concatenate([below, own]))


def _with_clutter(window: Window, box: Array, rng: np.random.Generator) -> Window:
    size = np.maximum(rng.uniform(*CLUTTER[rng.integers(len(CLUTTER))]) * boxes.sizes(box), 3)
    piece = cut(window, rng.uniform(0, window.image.shape[1::-1]), 2, size, rng)
    size = np.array(piece.image.shape[1::-1])
    if boxes.areas(piece.labels.xyxy).sum() > 0.1 * size.prod():
        return window
    foot = np.array([rng.uniform(box[0], box[2]), box[3] + rng.uniform(0, 0.15) * size[1]])
    outline = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * rng.uniform(0.75, 1, (4, 2)) * size
    opacity = np.zeros(piece.image.shape[:2], np.float32)
    cv2.fillConvexPoly(opacity, outline.round().astype(np.int32), 1)
    opacity = cv2.GaussianBlur(opacity, (3, 3), 0, borderType=cv2.BORDER_CONSTANT)
    corner = (foot - size * [0.5, 1]).astype(int)
    return Window(window.image, _covered(window, piece.image, opacity, corner))


def _covered(window: Window, pixels: Image, opacity: Array, corner: Array) -> Targets:
    """Blend the pixels into the window, and say what that does to its labels."""
    whole = np.r_[corner, corner + pixels.shape[1::-1]]
    place = boxes.clipped(whole, *window.image.shape[1::-1]).astype(int)
    left, top, right, bottom = place - np.tile(corner, 2)
    region = np.s_[place[1] : place[3], place[0] : place[2]]
    inside = np.s_[top:bottom, left:right]
    if boxes.sizes(place).min() > 0:
        weights = opacity[inside], 1 - opacity[inside]
        window.image[region] = cv2.blendLinear(pixels[inside], window.image[region], *weights)

    labels = window.labels
    hidden = boxes.coverage(labels.xyxy, place[None])[:, 0]
    lost = hidden > np.where(labels.occlusion == 0, MAX_HIDDEN, MAX_HIDDEN / 2)
    return replace(
        labels,
        category=np.where(lost, DONT_CARE, labels.category),
        occlusion=np.maximum(labels.occlusion, hidden > 0.15),
    )
