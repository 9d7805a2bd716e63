"""How steadily objects are followed through a sequence."""

from itertools import pairwise

import numpy as np

from landprior_ros.evaluation.kitti import Frames
from landprior_ros.evaluation.uncertainty import matches
from landprior_ros.perception.viewpoint import wrap


def steadiness(frames: Frames, category: str) -> dict[str, int]:
    """Counts over the detections that match each labelled object, in one sequence."""
    matched: dict[int, list[tuple[int, bool]]] = {}
    for labels, found in frames:
        truth = labels[labels.named(category)]
        for row, own in zip(*matches(truth, found), strict=True):
            reversed_ = abs(wrap(found.alpha[own] - truth.alpha[row])) > np.pi / 2
            matched.setdefault(truth.track[row], []).append((found.track[own], reversed_))
    pairs = [pair for seen in matched.values() for pair in pairwise(seen)]
    return {
        "matches": sum(map(len, matched.values())),
        "id switches": sum(int(a[0] != b[0]) for a, b in pairs),
        "flips": sum(int(a[1] != b[1]) for a, b in pairs),
        "reversed": sum(int(wrong) for seen in matched.values() for _, wrong in seen),
    }
