"""Detections ranked by score and matched as in Pascal VOC: the multi-view paper's measures."""

from dataclasses import dataclass

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.evaluation.kitti import Frames
from landprior_ros.evaluation.protocol import Difficulty, Task
from landprior_ros.model.card import VIEWS
from landprior_ros.perception import boxes
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.viewpoint import orientation_similarity, view_of
from landprior_ros.samples import DONT_CARE, Labels


@dataclass(frozen=True)
class Ranking:
    """The detections that are right or wrong, best first. Measures are percentages."""

    score: Array
    hit: Array
    alpha: Array
    true_alpha: Array  # NaN for a false alarm
    positives: int

    @property
    def ap(self) -> float:
        return self._area(self.hit)

    @property
    def aos(self) -> float:
        """As KITTI's, but at every recall, so that it also suits fewer than 40 objects."""
        similarity = orientation_similarity(self.alpha, self.true_alpha)
        mean = np.cumsum(similarity) / np.arange(1, len(similarity) + 1)
        return (
            100 * float(np.maximum.accumulate(mean[::-1])[::-1] @ self.hit) / max(self.positives, 1)
        )

    @property
    def vp(self) -> float:
        """The share of hits that are in the right view."""
        return 100 * float(np.trace(self.confusion) / max(self.confusion.sum(), 1))

    @property
    def ap_vp_discrete(self) -> float:
        """AP+VP-D: a hit in the wrong view is a false alarm."""
        return self._area(self._views_apart() == 0)

    @property
    def ap_vp_continuous(self) -> float:
        """AP+VP-C: a hit counts (180° − the angle between its view and the true one) / 180°."""
        return self._area(np.nan_to_num(1 - self._views_apart() / (len(VIEWS) / 2)))

    @property
    def confusion(self) -> Array:
        """Hits by true view (rows) and reported view (columns)."""
        known = self._both_known()
        counts = np.zeros((len(VIEWS), len(VIEWS)), int)
        np.add.at(counts, (view_of(self.true_alpha[known]), view_of(self.alpha[known])), 1)
        return counts

    def _both_known(self) -> Array:
        return np.isfinite(self.alpha + self.true_alpha)

    def _views_apart(self) -> Array:
        known = self._both_known()
        apart = np.full(len(self.hit), np.nan)
        turn = (view_of(self.alpha[known]) - view_of(self.true_alpha[known])) % len(VIEWS)
        apart[known] = np.minimum(turn, len(VIEWS) - turn)
        return apart

    def _area(self, credit: Array) -> float:
        return average_precision(credit, np.ones(len(credit)), self.positives)


def average_precision(credit: Array, counts: Array, positives: float) -> float:
    """Of detections, best first, that each earn `credit` out of `counts`."""
    precision = np.cumsum(credit) / np.cumsum(counts)
    interpolated = np.maximum.accumulate(precision[::-1])[::-1]
    return 100 * float(interpolated @ credit) / max(positives, 1)


def rank(frames: Frames, task: Task, difficulty: Difficulty) -> Ranking:
    rows = []
    positives = 0
    for labels, found in frames:
        truth, counts = task.ground_truth(labels, difficulty)
        positives += int(counts.sum())
        own = found[found.named(task.category)]
        excused = (boxes.heights(own.xyxy) < difficulty.min_height) | (
            boxes.coverage(own.xyxy, labels.xyxy[labels.named(DONT_CARE)]) > task.min_overlap
        ).any(axis=1)
        taken = match(own, truth, task.min_overlap)
        # A last entry stands for "no label", which is -1.
        hit = np.r_[counts, False][taken]
        true_alpha = np.r_[truth.alpha, np.nan][taken]
        rows.append(np.c_[own.score, hit, own.alpha, true_alpha][hit | (taken < 0) & ~excused])
    table = np.concatenate(rows)
    score, hit, alpha, true_alpha = table[np.argsort(-table[:, 0], kind="stable")].T
    return Ranking(score, hit > 0, alpha, true_alpha, positives)


def match(found: Detections, truth: Labels, min_overlap: float) -> Array:
    """For each detection the label that it takes, or -1. Higher scores choose first."""
    overlap = boxes.iou(found.xyxy, truth.xyxy)
    taken = np.full(len(found), -1)
    order = np.argsort(-found.score, kind="stable")
    for row in order[(overlap[order] > min_overlap).any(axis=1)]:
        if overlap[row].max() > min_overlap:
            taken[row] = overlap[row].argmax()
            overlap[:, taken[row]] = 0
    return taken
