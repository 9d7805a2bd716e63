"""Setting whole scenes aside, so that thresholds are chosen on images unlike the training ones."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from landprior_ros.datasets.samples import Sample


def set_aside(
    samples: Sequence[Sample], categories: Sequence[str], share: float, seed: int
) -> tuple[list[Sample], list[Sample]]:
    """The samples kept, and random scenes that hold at most `share` of the objects and images."""
    objects: Counter[str] = Counter()
    images = Counter(sample.scene for sample in samples)
    for sample in samples:
        objects[sample.scene] += int(sample.labels.named(*categories).sum())
    room = share * np.array([objects.total(), images.total()])
    aside = set()
    for scene in np.random.default_rng(seed).permutation(sorted(images)):
        cost = np.array([objects[scene], images[scene]])
        if (cost <= room).all():
            aside.add(scene)
            room -= cost
    return [s for s in samples if s.scene not in aside], [s for s in samples if s.scene in aside]
