"""How steadily objects are followed through a sequence."""

from itertools import pairwise

import numpy as np

from landprior_ros.evaluation.kitti import Frames
from landprior_ros.perception import boxes
from landprior_ros.perception.viewpoint import wrap

MIN_OVERLAP = 0.5


def steadiness(frames: Frames, category: str) -> dict[str, int]:
    """Counts over each labelled object's successive sightings, in one sequence."""
    sightings: dict[int, list[tuple[int, bool]]] = {}
    for labels, found in frames:
        truth = labels[labels.named(category)]
        overlap = boxes.iou(truth.xyxy, found.xyxy)
        for row in np.flatnonzero(overlap.max(axis=1, initial=0) > MIN_OVERLAP):
            best = overlap[row].argmax()
            if overlap[:, best].argmax() == row:
                reversed_ = abs(wrap(found.alpha[best] - truth.alpha[row])) > np.pi / 2
                sightings.setdefault(truth.track[row], []).append((found.track[best], reversed_))
    pairs = [pair for seen in sightings.values() for pair in pairwise(seen)]
    return {
        "sightings": sum(map(len, sightings.values())),
        "id switches": sum(int(a[0] != b[0]) for a, b in pairs),
        "flips": sum(int(a[1] != b[1]) for a, b in pairs),
        "reversed": sum(int(wrong) for seen in sightings.values() for _, wrong in seen),
    }
