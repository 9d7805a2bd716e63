"""The photos that teaching looks at, dealt into folds so that each can be held out in turn."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from landprior_ros.fewshot.examples import Shot
from landprior_ros.fewshot.training_set import TrainingSet
from landprior_ros.samples import DONT_CARE, Labels, Sample

FOLDS = 4
MAX_PIXELS = 2_000_000
IN_MEMORY = 200  # photos; of more, each is read whenever it is needed


def photos_for(training_set: TrainingSet, examples: Mapping[str, Sequence[Shot]]) -> list[Sample]:
    """Those with an example, and some others. Each one's `scene` is its fold.

    The examples take the names that they are given here, and other objects of those names are
    DontCare.
    """
    shown = defaultdict(list)
    for name, shots in examples.items():
        for shot in shots:
            shown[shot.sample].append(replace(shot.label, category=[name]))
    others = [sample for sample in training_set.samples if sample not in shown]
    drawn = training_set.rng.permutation(len(others))[: training_set.backgrounds]
    samples = [*shown, *(others[index] for index in drawn)]

    # Scenes stay together, unless that would leave a category with nothing to hold out.
    split = {
        shots[0].sample.scene
        for shots in examples.values()
        if len({shot.sample.scene for shot in shots}) == 1
    }
    keys = [f"{i}" if s.scene in split else f"scene {s.scene}" for i, s in enumerate(samples)]
    folds = {key: str(index % FOLDS) for index, key in enumerate(dict.fromkeys(keys))}
    photos = []
    for sample, key in zip(samples, keys, strict=True):
        own = Labels.concatenate(shown.get(sample, []))
        labels = sample.labels
        labels = labels[~(labels.xyxy[:, None] == own.xyxy).all(axis=2).any(axis=1)]
        names = np.where(labels.named(*examples), DONT_CARE, labels.category)
        labels = Labels.concatenate([own, replace(labels, category=names)])
        photos.append(replace(sample, labels=labels, scene=folds[key], camera=None))
    return photos if len(photos) > IN_MEMORY else list(map(_loaded, photos))


def shots_in(photos: Sequence[Sample], name: str) -> list[Shot]:
    return [Shot(p, p.labels[row]) for p in photos for row in np.flatnonzero(p.labels.named(name))]


def _loaded(photo: Sample) -> Sample:
    image, labels = photo.as_seen(MAX_PIXELS)
    return replace(photo, source=image, labels=labels)
