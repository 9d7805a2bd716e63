"""What a category's linear heads predict, and how that becomes boxes, angles and metres.

Heads are read at an *anchor*: x and y in pixels, and the length in pixels that counts as one, or
one such length for x and another for y.
Nothing here depends on the camera, so one model serves every focal length.
"""

from typing import NamedTuple

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.perception import boxes
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.viewpoint import VIEW_CENTRES, wrap

SIDES = slice(0, 4)  # log distance from the anchor to the left, top, right and bottom
TURNS = slice(4, 12)  # for each view, alpha minus the view's centre
SIZE = slice(12, 15)  # log length, width and height in metres
CENTRE = slice(15, 17)  # the 3D box's middle from the 2D box's, in 2D box sizes
SPAN = slice(17, 18)  # log of the metres that the 2D box's height spans
METRIC = (SIZE, CENTRE, SPAN)  # what a 3D box needs, besides a heading
OUTPUTS = 18

OUTWARD = np.array([-1, -1, 1, 1])
MAX_LOG = 8.0  # keeps exp() finite on wild features


class Candidates(NamedTuple):
    """What the dense stage returns: each bank's best positions. Arrays start bank × candidate."""

    score: Array  # best first
    position: Array
    view: Array
    anchor: Array
    heads: Array
    view_logits: Array | None = None  # a format 1 graph has none

    def detections(self, bank: int, name: str, min_score: float = 0.0) -> Detections:
        """Its candidates down to that score, in their order."""
        rows = bank, slice(np.count_nonzero(self.score[bank] >= min_score))
        names = np.full(len(self.score[rows]), name)
        return decode(self.heads[rows], self.anchor[rows], self.view[rows], names, self.score[rows])


def encode(objects: Detections, anchors: Array) -> Array:
    """N×OUTPUTS targets for anchors inside their objects' boxes; NaN where labels are silent."""
    sizes = boxes.sizes(objects.xyxy)
    targets = np.empty((len(objects), OUTPUTS))
    targets[:, SIDES] = np.log(
        (objects.xyxy - anchors[:, [0, 1, 0, 1]]) * OUTWARD / _units(anchors)
    )
    targets[:, TURNS] = wrap(objects.alpha[:, None] - VIEW_CENTRES)
    targets[:, SIZE] = np.log(objects.size_lwh)
    targets[:, CENTRE] = (objects.centre_xy - boxes.centres(objects.xyxy)) / sizes
    targets[:, SPAN] = np.log(sizes[:, 1] / objects.pixels_per_metre)[:, None]
    return targets


def boxes_of(outputs: Array, anchors: Array) -> Array:
    sides = np.exp(np.clip(outputs[:, SIDES], -MAX_LOG, MAX_LOG))
    return anchors[:, [0, 1, 0, 1]] + sides * OUTWARD * _units(anchors)


def decode(
    outputs: Array, anchors: Array, view: Array, category: Array, score: Array
) -> Detections:
    """The inverse of `encode`, given the view that won at each anchor."""
    lengths = np.exp(np.clip(outputs, -MAX_LOG, MAX_LOG))
    xyxy = boxes_of(outputs, anchors)
    sizes = boxes.sizes(xyxy)
    return Detections(
        category,
        xyxy,
        score,
        alpha=wrap(VIEW_CENTRES[view] + outputs[:, TURNS][np.arange(len(view)), view]),
        size_lwh=lengths[:, SIZE],
        centre_xy=boxes.centres(xyxy) + outputs[:, CENTRE] * sizes,
        pixels_per_metre=sizes[:, 1:] / lengths[:, SPAN],
    )


def _units(anchors: Array) -> Array:
    return anchors[:, [2, -1, 2, -1]]
