"""From many candidates for each object to one detection."""

from dataclasses import replace

import cv2
import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.model.card import Suppression
from landprior_ros.perception import boxes
from landprior_ros.perception.detections import Detections

AGREEING = np.cos(np.pi / 4)  # headings within 45° are averaged


def nms(xyxy: Array, score: Array, overlap: float = 0.5) -> Array:
    """The rows that survive greedy non-maximum suppression, best first."""
    order = np.argsort(-score, kind="stable")
    xywh = np.concatenate([xyxy[order, :2], boxes.sizes(xyxy[order])], axis=1)
    ranks = range(len(order), 0, -1)  # OpenCV would round tiny scores to zero, and drop them
    kept = cv2.dnn.NMSBoxes(xywh.tolist(), list(ranks), 0, overlap)
    return order[np.asarray(kept, dtype=int).ravel()]


def suppress(
    candidates: Detections, threshold: float, settings: Suppression, most: int | None = None
) -> tuple[Detections, Array]:
    """One bank's objects, each the weighted mean of the candidates that agree with it.

    Also returns those weights, as object × candidate.
    """
    passing = np.flatnonzero(candidates.score >= threshold)
    kept = nms(candidates.xyxy[passing], candidates.score[passing], settings.overlap)
    winners = candidates[passing[kept[:most]]]
    if not len(winners):
        return winners, np.zeros((0, len(candidates)))

    votes = (candidates.score**2 + boxes.TINY) * (
        (boxes.iou(winners.xyxy, candidates.xyxy) > settings.overlap + settings.voter_margin)
        & (candidates.score >= settings.voter_score * winners.score[:, None])
    )
    votes /= votes.sum(axis=1, keepdims=True)
    voted = replace(
        winners,
        xyxy=votes @ candidates.xyxy,
        alpha=voted_heading(votes, candidates.alpha),
        size_lwh=votes @ candidates.size_lwh,
        centre_xy=votes @ candidates.centre_xy,
        pixels_per_metre=votes @ candidates.pixels_per_metre,
    )
    return voted, votes


def cross_class_nms(
    found: Detections, contending: Array, taught: Array, settings: Suppression
) -> Array:
    """Which rows lose their object to a contending row of another category.

    A taught category has seen the trained ones as negatives, but they have never seen it. So
    where it is likely enough, it wins whatever they score.
    """
    rows = np.flatnonzero(contending)
    claim = found.score + (taught & (found.score >= settings.taught_score))
    overlap = settings.cross_class_overlap
    winners = rows[nms(found.xyxy[rows], claim[rows], overlap)]
    others = found.category[:, None] != found.category[winners]
    lost = (others & (boxes.iou(found.xyxy, found.xyxy[winners]) > overlap)).any(axis=1)
    lost[winners] = False
    return lost


def voted_heading(votes: Array, alpha: Array) -> Array:
    """The mean of the best supported heading, never one between a front and a rear.

    `votes` are object × voter, and so is `alpha`, unless all objects have the same voters.
    """
    directions = np.exp(1j * alpha)
    total = (votes * directions).sum(axis=1, keepdims=True)
    support = np.where(votes > 0, (total * directions.conj()).real, -np.inf)
    best = np.broadcast_to(directions, votes.shape)[np.arange(len(votes)), support.argmax(axis=1)]
    agreeing = (best[:, None] * directions.conj()).real > AGREEING
    return np.angle((votes * agreeing * directions).sum(axis=1))
