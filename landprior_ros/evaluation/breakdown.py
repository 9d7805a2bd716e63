"""Where a detector's errors lie: at its thresholds, by view, by scene, and in distance."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from landprior_ros.evaluation.kitti import Frames
from landprior_ros.evaluation.protocol import EVERY_OBJECT, MODERATE, Task
from landprior_ros.evaluation.ranking import rank
from landprior_ros.model.card import VIEWS
from landprior_ros.perception import boxes
from landprior_ros.perception.names import canonical
from landprior_ros.perception.viewpoint import orientation_similarity, view_of

MISSED = "(missed)"
NEAR = 40  # metres
SAME_OBJECT = 0.5  # IoU
MIN_IN_SCENE = 10  # objects


def at_threshold(frames: Frames, category: str) -> dict[str, float]:
    """Of detections that pass their thresholds, on every labelled object. Shares are per cent."""
    ranking = rank(frames, Task(category, SAME_OBJECT), EVERY_OBJECT)
    hits = int(ranking.hit.sum())
    reports = len(ranking.hit)
    numbers = {"precision": 100 * hits / reports} if reports else {}
    numbers["recall"] = 100 * hits / max(ranking.positives, 1)
    numbers["false_alarms_per_frame"] = (reports - hits) / len(frames)
    return {name: round(value, 2) for name, value in numbers.items()}


def names_given(frames: Frames, category: str) -> dict[str, int]:
    """One row of the confusion matrix: what this category's objects are reported as."""
    names: Counter[str] = Counter()
    for labels, found in frames:
        overlap = boxes.iou(labels.xyxy[labels.named(category)], found.xyxy)
        best = np.c_[np.full(len(overlap), SAME_OBJECT), overlap].argmax(axis=1)
        names.update(canonical(found.category[row - 1]) if row else MISSED for row in best)
    return dict(names.most_common())


def distance_error(frames: Frames, task: Task) -> dict[str, float]:
    """The median, in per cent, over the near and unoccluded objects that are found."""
    errors = []
    for labels, found in frames:
        near = np.linalg.norm(labels.centre_xyz, axis=1) <= NEAR
        truth = labels[labels.named(task.category) & (labels.occlusion == 0) & near]
        own = found[found.named(task.category) & found.has_cuboid]
        for xyz, hits in zip(
            truth.centre_xyz, boxes.iou(truth.xyxy, own.xyxy) > SAME_OBJECT, strict=True
        ):
            if hits.any():
                surest = own.centre_xyz[(hits * own.score).argmax()]
                errors.append(abs(np.linalg.norm(surest) / np.linalg.norm(xyz) - 1))
    return {"distance_error": round(100 * float(np.median(errors)), 2)} if errors else {}


def by_view(frames: Frames, task: Task) -> dict[str, list[float]]:
    """Objects, and their recall: plain, and weighted as in AOS. A false alarm has no true view."""
    counted = (task.ground_truth(labels, MODERATE) for labels, _ in frames)
    alphas = np.concatenate([truth.alpha[counts] for truth, counts in counted])
    ranking = rank(frames, task, MODERATE)
    hit = np.isfinite(ranking.true_alpha)
    similarity = orientation_similarity(ranking.alpha, ranking.true_alpha)[hit]
    objects = np.bincount(view_of(alphas[np.isfinite(alphas)]), minlength=len(VIEWS)).tolist()
    found, oriented = (
        np.bincount(view_of(ranking.true_alpha[hit]), weights, len(VIEWS)).tolist()
        for weights in (None, similarity)
    )
    rows = zip(VIEWS, objects, found, oriented, strict=True)
    return {view: [n, round(100 * a / n, 1), round(100 * b / n, 1)] for view, n, a, b in rows if n}


def by_scene(frames: Frames, task: Task, scenes: Sequence[str]) -> dict[str, list[float]]:
    """Objects, AP and AOS, integrated over every recall."""
    grouped = defaultdict(list)
    for scene, frame in zip(scenes, frames, strict=False):
        grouped[scene].append(frame)
    rankings = {scene: rank(own, task, MODERATE) for scene, own in sorted(grouped.items())}
    return {
        scene: [ranking.positives, round(ranking.ap, 1), round(ranking.aos, 1)]
        for scene, ranking in rankings.items()
        if ranking.positives >= MIN_IN_SCENE
    }
