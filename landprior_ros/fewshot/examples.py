"""Choosing a category's examples, and cutting their features out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.errors import InputError
from landprior_ros.evaluation.protocol import UNOCCLUDED, Difficulty
from landprior_ros.fewshot.features.interface import ANCHORS, Features
from landprior_ros.model.card import VIEWS
from landprior_ros.perception import boxes, heads
from landprior_ros.perception.image_plane import flipped, moved
from landprior_ros.perception.viewpoint import view_of
from landprior_ros.samples import Labels, Sample

LATENT = -1  # the view of an example whose label gives none
USABLE = Difficulty(min_height=12, max_occlusion=1, max_truncation=0.3)
MAX_SHOTS = 150  # a view; more add time and memory, and next to no accuracy
MIN_INSIDE = 0.5  # the share of a box that must lie in its image
CONTEXT = 64  # pixels around an example, plus half its height


class Shot(NamedTuple):
    """One labelled object."""

    sample: Sample
    label: Labels

    @property
    def view(self) -> int:
        return int(view_of(self.label.alpha[0])) if np.isfinite(self.label.alpha[0]) else LATENT


@dataclass(frozen=True, eq=False)
class Bag:
    """One showing of an example: the positions from which the latent SVM picks one."""

    example: int  # shared by the zoomed and mirrored showings of one object
    scene: str
    view: int
    aspect: float
    patches: Array
    targets: Array  # position × head output


def shots_of(samples: Sequence[Sample], *names: str) -> list[Shot]:
    """All objects of these names that show well enough to learn from."""
    category = " or ".join(names)
    shots = [
        Shot(s, s.labels[row]) for s in samples for row in np.flatnonzero(s.labels.named(*names))
    ]
    if not shots:
        present = ", ".join(sorted({name for s in samples for name in s.labels.category}))
        raise InputError(
            f"no examples of {category!r}; "
            + (f"the labels have {present}" if present else "the label files are empty")
        )
    usable = [
        s for s in shots if USABLE.admits(s.label)[0] and boxes.sizes(s.label.xyxy).min() >= 4
    ]
    if not usable:
        raise InputError(
            f"no usable examples of {category!r}: all {len(shots)} are mostly hidden, cut off, "
            f"or at most {USABLE.min_height} pixels high"
        )
    return usable


def draw(shots: Sequence[Shot], per_view: int | None, rng: np.random.Generator) -> list[Shot]:
    """Up to `per_view` of each view, unoccluded ones first; eight times that with no view."""
    shuffled = [shots[index] for index in rng.permutation(len(shots))]
    shuffled.sort(key=lambda shot: not UNOCCLUDED.admits(shot.label)[0])
    most = min(per_view or MAX_SHOTS, MAX_SHOTS)
    quotas = dict.fromkeys(range(len(VIEWS)), most) | {LATENT: most * len(VIEWS)}
    return [
        shot for view, n in quotas.items() for shot in [s for s in shuffled if s.view == view][:n]
    ]


def with_size(shot: Shot, size_lwh: Sequence[float] | None) -> Shot:
    """Give the shot a size, and where no calibration says better, let its box span its height."""
    label = replace(shot.label, size_lwh=np.array(size_lwh)) if size_lwh else shot.label
    if np.isnan(label.pixels_per_metre[0]):
        scale = boxes.heights(label.xyxy) / label.size_lwh[:, 2]
        centre = np.where(np.isfinite(scale), boxes.centres(label.xyxy), np.nan)
        label = replace(label, pixels_per_metre=scale, centre_xy=centre)
    return Shot(shot.sample, label)


def bags_of(
    shot: Shot, example: int, features: Features, max_pixels: int, mirror: bool
) -> list[Bag]:
    image = shot.sample.image()
    height, width = image.shape[:2]
    label = replace(shot.label, xyxy=boxes.clipped(shot.label.xyxy, width, height))
    if boxes.areas(label.xyxy)[0] < MIN_INSIDE * boxes.areas(shot.label.xyxy)[0]:
        box = ", ".join(f"{side:g}" for side in shot.label.xyxy[0])
        raise InputError(
            f"{shot.sample.origin}: the box ({box}) lies outside the {width}×{height} image"
        )

    as_seen = boxes.heights(label.xyxy)[0] * min(1, (max_pixels / (width * height)) ** 0.5)
    bags = []
    for shown in np.unique(
        np.clip(np.clip(as_seen, *features.heights) * np.array(features.zooms), *features.heights)
    ):
        crop, own = _crop(image, label, shown)
        bags.append(_bag(crop, own, shot, example, features))
        if mirror:
            bags.append(_bag(*flipped(crop, own), shot, example, features))
    return [bag for bag in bags if len(bag.patches)]


def bags_among(bags: Sequence[Bag], pool: Sequence[Shot], drawn: Sequence[Shot]) -> list[Bag]:
    """Of the bags that were cut from `pool`, those of the shots drawn from it."""
    chosen = set(map(id, drawn))
    return [bag for bag in bags if id(pool[bag.example]) in chosen]


def _crop(image: Image, label: Labels, height: float) -> tuple[Image, Labels]:
    """The object and its surroundings, scaled so that it is `height` pixels high."""
    zoom = height / boxes.heights(label.xyxy)[0]
    around = label.xyxy[0] + heads.OUTWARD * (CONTEXT + height / 2) / zoom
    left, top, right, bottom = boxes.clipped(around, *image.shape[1::-1]).round().astype(int)
    span = np.array([right - left, bottom - top])
    size = np.maximum(np.round(span * zoom), 1).astype(int)
    method = cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR
    crop = cv2.resize(image[top:bottom, left:right], size.tolist(), interpolation=method)
    return crop, moved(label, tuple(size / span), tuple(-size / span * (left, top)))


def _bag(crop: Image, label: Labels, shot: Shot, example: int, features: Features) -> Bag:
    maps = features.extract(crop)
    positions = features.positions_for(maps[ANCHORS], label.xyxy[0])
    positions = positions[boxes.contain(label.xyxy, maps[ANCHORS][positions, :2])[0]]
    targets = heads.encode(label[np.zeros(len(positions), int)], maps[ANCHORS][positions])
    width, height = boxes.sizes(label.xyxy[0])
    view = Shot(shot.sample, label).view
    return Bag(
        example, shot.sample.scene, view, width / height, features.patches(maps, positions), targets
    )
