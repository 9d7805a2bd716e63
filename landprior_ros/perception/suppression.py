"""From many candidates for each object to one detection."""

from dataclasses import replace

import cv2
import numpy as np

from landprior_ros.perception import boxes
from landprior_ros.perception.arrays import Array
from landprior_ros.perception.detections import Detections

SAME_OBJECT = 0.5  # IoU
VOTER_SCORE = 0.5  # a candidate votes if it has this share of the winner's score
VOTER_OVERLAP = 0.6  # and this IoU with it
AGREEING = np.cos(np.pi / 4)  # headings within 45° are averaged; others are outvoted


def suppress(candidates: Detections, thresholds: Array) -> Detections:
    """Non-maximum suppression over all categories jointly, best first.

    Each winner takes the weighted mean of the candidates that agree with it.
    """
    passing = np.flatnonzero(candidates.score >= thresholds)
    xywh = np.c_[candidates.xyxy[passing, :2], boxes.sizes(candidates.xyxy[passing])]
    kept = cv2.dnn.NMSBoxes(xywh.tolist(), candidates.score[passing].tolist(), 0, SAME_OBJECT)
    winners = candidates[passing[np.asarray(kept, dtype=int).ravel()]]
    if not len(winners):
        return winners

    votes = candidates.score**2 * (
        (boxes.iou(winners.xyxy, candidates.xyxy) > VOTER_OVERLAP)
        & (candidates.score >= VOTER_SCORE * winners.score[:, None])
        & (candidates.category == winners.category[:, None])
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


def _elect_heading(votes: Array, alpha: Array) -> Array:
    """The mean of the best supported heading, never one between a front and a rear."""
    directions = np.c_[np.cos(alpha), np.sin(alpha)]
    support = np.where(votes > 0, votes @ directions @ directions.T, -np.inf)
    agreeing = directions[support.argmax(axis=1)] @ directions.T > AGREEING
    x, y = ((votes * agreeing) @ directions).T
    return np.arctan2(y, x)
