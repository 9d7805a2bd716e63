"""From many candidates for each object to one detection."""

from dataclasses import replace

import cv2
import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.perception import boxes
from landprior_ros.perception.detections import Detections

SAME_OBJECT = 0.5  # IoU
CROWDED = 0.6  # the same for a detector whose boxes are tight enough to tell parked cars apart
PART = 0.7  # the share of a box that lies in a close-up that it is a part of
VOTER_SCORE = 0.5  # a candidate votes if it has this share of the winner's score
VOTER_MARGIN = 0.1  # and this much more overlap than would suppress it
AGREEING = np.cos(np.pi / 4)  # headings within 45° are averaged; others are outvoted


def local_maxima(xyxy: Array, score: Array, overlap: float = SAME_OBJECT) -> Array:
    """The rows that survive greedy non-maximum suppression, best first."""
    order = np.argsort(-score, kind="stable")
    xywh = np.c_[xyxy[order, :2], boxes.sizes(xyxy[order])]
    ranks = range(len(order), 0, -1)  # OpenCV would round tiny scores to zero, and drop them
    kept = cv2.dnn.NMSBoxes(xywh.tolist(), list(ranks), 0, overlap)
    return order[np.asarray(kept, dtype=int).ravel()]


def suppress(candidates: Detections, threshold: float, overlap: float = SAME_OBJECT) -> Detections:
    """One category's objects. Each takes the weighted mean of the candidates that agree with it."""
    passing = candidates[candidates.score >= threshold]
    winners = passing[local_maxima(passing.xyxy, passing.score, overlap)]
    if not len(winners):
        return winners

    votes = (candidates.score**2 + boxes.TINY) * (
        (boxes.iou(winners.xyxy, candidates.xyxy) > overlap + VOTER_MARGIN)
        & (candidates.score >= VOTER_SCORE * winners.score[:, None])
    )
    votes /= votes.sum(axis=1, keepdims=True)
    return replace(
        winners,
        xyxy=votes @ candidates.xyxy,
        alpha=_elect_heading(votes, candidates.alpha),
        size_lwh=votes @ candidates.size_lwh,
        centre_xy=votes @ candidates.centre_xy,
        pixels_per_metre=votes @ candidates.pixels_per_metre,
    )


def outvoted(found: Detections, contending: Array, taught: Array) -> Array:
    """Joint suppression: which of the contending rows lose their object to another category.

    A taught category has seen the trained ones as negatives, but they have never seen it. So
    where it is more likely than not, it wins whatever they score.
    """
    rows = np.flatnonzero(contending)
    claim = found.score + (taught & (found.score >= 0.5))
    lost = contending.copy()
    lost[rows[local_maxima(found.xyxy[rows], claim[rows])]] = False
    rivals = found.category[rows, None] != found.category[contending & ~lost]
    lost[rows] &= (
        rivals & (boxes.iou(found.xyxy[rows], found.xyxy[contending & ~lost]) > SAME_OBJECT)
    ).any(axis=1)
    return lost


def with_close_ups(found: Detections, close_ups: Detections) -> Detections:
    """Both, without the weaker of two boxes on one object, and without parts taken for wholes."""
    same = boxes.iou(found.xyxy, close_ups.xyxy) > SAME_OBJECT
    beaten = found.score[:, None] < close_ups.score
    kept = ~(same & ~beaten).any(axis=0)
    within = same | (boxes.coverage(found.xyxy, close_ups.xyxy) > PART)
    both = Detections.concatenate([found[~(within & beaten & kept).any(axis=1)], close_ups[kept]])
    return both[np.argsort(-both.score, kind="stable")]


def _elect_heading(votes: Array, alpha: Array) -> Array:
    """The mean of the best supported heading, never one between a front and a rear."""
    directions = np.c_[np.cos(alpha), np.sin(alpha)]
    support = np.where(votes > 0, votes @ directions @ directions.T, -np.inf)
    agreeing = directions[support.argmax(axis=1)] @ directions.T > AGREEING
    x, y = ((votes * agreeing) @ directions).T
    return np.arctan2(y, x)
