"""A holdout of whole scenes, so that a model is judged on images unlike the training ones."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from landprior_ros.files import natural_order
from landprior_ros.samples import Sample

RUNS = 20  # that a data set of one sequence is cut into
LOPSIDED = 0.9  # a sequence that holds this share of the images counts as the only one


def with_scenes(samples: Sequence[Sample]) -> list[Sample]:
    """Where labels name no scene, names that differ only in a last number make a sequence."""
    sequences = defaultdict(list)
    for sample in sorted(
        (s for s in samples if not s.scene), key=lambda s: natural_order(s.origin)
    ):
        sequences[re.sub(r"\d+$", "", str(Path(sample.origin).with_suffix("")))].append(sample)
    scenes = {}
    for name, frames in sequences.items():
        only = len(frames) > LOPSIDED * len(samples)
        for index, sample in enumerate(frames):
            # Numbered images of a published split are photos, each of its own scene.
            part = sample.name if sample.split else index * RUNS // len(frames)
            scenes[sample] = f"{name}{part}" if only else name
    return [replace(s, scene=scenes[s]) if s in scenes else s for s in samples]


def set_aside(
    samples: Sequence[Sample], categories: Sequence[str], share: float
) -> tuple[list[Sample], list[Sample]]:
    """The training samples, and a holdout of random scenes, at most `share` of the data.

    That holds for both objects and images. If no scene is that small, the smallest is the holdout,
    unless it is the only one.
    """
    objects: Counter[str] = Counter()
    images = Counter(sample.scene for sample in samples)
    for sample in samples:
        labelled = (sample.labels, sample.keypoints)
        objects[sample.scene] += sum(int(table.named(*categories).sum()) for table in labelled)
    room = share * np.array([objects.total(), images.total()])
    aside = set()
    for scene in np.random.default_rng(0).permutation(sorted(images)):
        cost = np.array([objects[scene], images[scene]])
        if (cost <= room).all():
            aside.add(scene)
            room -= cost
    if share and not aside and len(images) > 1:
        aside = {min(sorted(images), key=objects.__getitem__)}
    return [s for s in samples if s.scene not in aside], [s for s in samples if s.scene in aside]
