"""KITTI's AP and AOS, with the same results as the official devkit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.evaluation import overlaps
from landprior_ros.evaluation.protocol import Difficulty, Task
from landprior_ros.perception import boxes
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.viewpoint import orientation_similarity
from landprior_ros.samples import DONT_CARE, Labels

RECALL_STEPS = 40

Overlap = Callable[[Detections, Detections], Array]
Frames = Sequence[tuple[Labels, Detections]]


@dataclass(frozen=True)
class RecallCurve:
    """A value, such as precision, at the recalls 0, 1/40, … 1."""

    values: Array

    @classmethod
    def interpolated(cls, reached: Array) -> "RecallCurve":
        padded = np.pad(reached, (0, RECALL_STEPS + 1 - len(reached)))
        return cls(np.maximum.accumulate(padded[::-1])[::-1])

    @property
    def r40(self) -> float:
        return 100 * float(self.values[1:].mean())

    @property
    def r11(self) -> float:
        return 100 * float(self.values[::4].mean())


def precision_and_orientation(
    frames: Frames, task: Task, difficulty: Difficulty, overlap: Overlap = overlaps.in_image
) -> tuple[RecallCurve, RecallCurve]:
    """The curves whose means are AP and AOS."""
    matchings = [_Matching(labels, found, task, difficulty, overlap) for labels, found in frames]
    scores = [score for matching in matchings for score in matching.scores_of_hits()]
    thresholds = _recall_thresholds(scores, sum(matching.counts.sum() for matching in matchings))
    hits, false_alarms, similarity = np.sum([p.tally(thresholds) for p in matchings], axis=0)
    reported = np.maximum(hits + false_alarms, 1)
    return RecallCurve.interpolated(hits / reported), RecallCurve.interpolated(
        similarity / reported
    )


class _Matching:
    """One frame's labels and detections. Labels choose their detection in the order of the file."""

    def __init__(
        self,
        labels: Labels,
        found: Detections,
        task: Task,
        difficulty: Difficulty,
        overlap: Overlap,
    ) -> None:
        self.truth, self.counts = task.ground_truth(labels, difficulty)
        small = boxes.heights(found.xyxy) < difficulty.min_height
        taking_part = small | found.named(task.category)  # small ones of any class, as the devkit
        self.found = found[taking_part]
        self.small = small[taking_part]
        self.overlap = overlap(self.truth, self.found)
        self.close = self.overlap > task.min_overlap
        # DontCare regions are drawn in the image alone, so they excuse nothing in 3D.
        regions = labels.xyxy[labels.named(DONT_CARE) & (overlap is overlaps.in_image)]
        self.excused = (boxes.coverage(self.found.xyxy, regions) > task.min_overlap).any(axis=1)

    def scores_of_hits(self) -> list[float]:
        """With no threshold, each label takes the highest score that is close enough."""
        free = np.ones(len(self.found), bool)
        scores = []
        for close, counts in zip(self.close, self.counts, strict=True):
            if (close & free).any():
                best = np.where(close & free, self.found.score, -np.inf).argmax()
                free[best] = False
                if counts and not self.small[best]:
                    scores.append(self.found.score[best])
        return scores

    def tally(self, thresholds: Array) -> Array:
        """Hits, false alarms and summed orientation similarity, at all thresholds at once."""
        free = self.found.score >= thresholds[:, None]
        hits, similarity = np.zeros((2, len(thresholds)))
        for row in np.flatnonzero(self.close.any(axis=1)):
            # Here the best overlap wins, and a small detection only if there is no other.
            appeal = np.where(self.small, 1e-9, self.overlap[row]) * (free & self.close[row])
            best = appeal.argmax(axis=1)
            matched = appeal.any(axis=1)
            free[matched, best[matched]] = False
            hit = matched & ~self.small[best] & self.counts[row]
            hits += hit
            similarity += hit * orientation_similarity(
                self.truth.alpha[row], self.found.alpha[best]
            )
        return np.array([hits, (free & ~self.small & ~self.excused).sum(axis=1), similarity])


def _recall_thresholds(scores: list[float], positives: int) -> Array:
    """For each step of recall, the score that comes nearest to it."""
    thresholds = []
    target = 0.0
    for rank, score in enumerate(sorted(scores, reverse=True), start=1):
        here = rank / positives
        following = (rank + 1) / positives
        if rank == len(scores) or following - target >= target - here:
            thresholds.append(score)
            target += 1 / RECALL_STEPS
    return np.array(thresholds)
