"""Hard-negative mining: what a detector finds where there is nothing of its category."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.fewshot.bank_graph import Scorer
from landprior_ros.fewshot.features.interface import ANCHORS, Features, Maps
from landprior_ros.fewshot.weights import Weights, sharpened
from landprior_ros.model.card import VIEWS
from landprior_ros.perception import boxes
from landprior_ros.perception.image_plane import flipped
from landprior_ros.perception.suppression import nms
from landprior_ros.samples import DONT_CARE, Labels, Sample

EVERY_VIEW = -1
MAX_OVERLAP = 0.3  # IoU with an object of the category, above which a detection is no negative


class Background(NamedTuple):
    scene: str
    labels: Labels
    maps: Maps


@dataclass(frozen=True, eq=False)
class Negatives:
    windows: Array
    view: Array  # the one view that a window with parts is placed for, or EVERY_VIEW
    scene: Array
    confuser: Array  # whether it is a labelled object of another category

    def __len__(self) -> int:
        return len(self.view)

    def __getitem__(self, rows: Any) -> "Negatives":
        return Negatives(*(getattr(self, spec.name)[rows] for spec in fields(self)))

    @classmethod
    def concatenate(cls, parts: Sequence["Negatives"]) -> "Negatives":
        return cls(
            *(np.concatenate([getattr(p, spec.name) for p in parts]) for spec in fields(cls))
        )

    @property
    def applies(self) -> Array:
        """Window × view."""
        return (self.view[:, None] == EVERY_VIEW) | (self.view[:, None] == np.arange(len(VIEWS)))

    def scores(self, templates: Array) -> Array:
        return np.where(self.applies, self.windows @ templates.T, -np.inf)


def backgrounds_of(
    showings: Iterable[tuple[Sample, bool]], features: Features, max_pixels: int
) -> Iterator[Background]:
    """Each sample as the detector would see it, mirrored where its flag says so."""
    for sample, mirror in showings:
        image, labels = sample.as_seen(max_pixels)
        if mirror:
            image, labels = flipped(image, labels)
        yield Background(sample.scene, labels, features.extract(image))


def mine(
    features: Features,
    bank: Sequence[Weights],
    backgrounds: Iterable[Background],
    own: Sequence[str],
    most: int,
) -> Negatives:
    """Each detector's `most` best false detections in each image. Those of `own` are not false."""
    scorer = Scorer(features, [sharpened(weights) for weights in bank])
    parts = []
    for background in backgrounds:
        candidates = scorer(background.maps)
        labels = background.labels
        for index, weights in enumerate(bank):
            found = candidates.detections(index, "")
            on_own = boxes.iou(found.xyxy, labels.xyxy[labels.named(*own)])
            unknown = boxes.coverage(found.xyxy, labels.xyxy[labels.named(DONT_CARE)])
            false = np.flatnonzero(np.c_[on_own, unknown].max(axis=1, initial=0) <= MAX_OVERLAP)
            rows = false[nms(found.xyxy[false], found.score[false])][:most]
            confuser = boxes.iou(found.xyxy[rows], labels.xyxy).max(axis=1, initial=0) > 0.5
            positions = candidates.position[index, rows]
            views = candidates.view[index, rows]
            parts.append(_cut(features, weights, background, positions, views, confuser))
    return Negatives.concatenate(parts)


def at_random(
    features: Features,
    weights: Weights,
    backgrounds: Iterable[Background],
    own: Sequence[str],
    count: int,
    rng: np.random.Generator,
) -> Negatives:
    """Up to `count` windows of each image, for a first detector to mine with."""
    parts = []
    for background in backgrounds:
        anchors = background.maps[ANCHORS]
        labels = background.labels
        positions = rng.permutation(len(anchors))[:count]
        on_own = boxes.contain(labels.xyxy[labels.named(DONT_CARE, *own)], anchors[positions, :2])
        positions = positions[~on_own.any(axis=0)]
        views = rng.integers(len(VIEWS), size=len(positions))
        parts.append(
            _cut(features, weights, background, positions, views, np.zeros(len(views), bool))
        )
    return Negatives.concatenate(parts)


def _cut(
    features: Features,
    weights: Weights,
    background: Background,
    positions: Array,
    views: Array,
    confuser: Array,
) -> Negatives:
    patches = features.patches(background.maps, positions)
    scene = np.full(len(views), background.scene)
    if features.rigid:
        return Negatives(patches, np.full(len(views), EVERY_VIEW), scene, confuser)
    windows = np.empty((len(views), features.length), np.float32)
    for view in np.unique(views):
        rows = views == view
        windows[rows] = features.windows(
            patches[rows], weights.templates[view], weights.widths[view]
        )
    return Negatives(windows, views, scene, confuser)
