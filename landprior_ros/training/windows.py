"""Cutting scaled and mirrored windows out of labelled images."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from landprior_ros.datasets.samples import Labels, Sample
from landprior_ros.perception import boxes
from landprior_ros.perception.arrays import Array, Image
from landprior_ros.perception.image_plane import flipped, moved
from landprior_ros.perception.viewpoint import VIEWS, view_of
from landprior_ros.training.photometric import recoloured
from landprior_ros.training.recipe import Recipe

ZOOM = (0.65, 1.8)
HEIGHTS = (20, 230)  # pixels that the object in focus is kept within
CLOSE_UP = 0.25  # an object that fills this share of its image may appear at any size
AUXILIARY_WEIGHT = 0.25
CACHED_IMAGES = 4096


class Window(NamedTuple):
    image: Image
    labels: Labels  # in the window's pixels, and not clipped to it


class Source:
    """A data set to cut windows from. Rare views come up more often, and tiny objects less."""

    def __init__(self, samples: Sequence[Sample], recipe: Recipe) -> None:
        self.samples, self.max_pixels = samples, recipe.max_pixels
        wanted = [np.flatnonzero(s.labels.named(*recipe.learned)) for s in samples]
        self.objects = [(i, row) for i, rows in enumerate(wanted) for row in rows]
        labels = Labels.concatenate(
            [s.labels[rows] for s, rows in zip(samples, wanted, strict=True)]
        )
        view = np.where(np.isnan(labels.alpha), len(VIEWS), view_of(np.nan_to_num(labels.alpha)))
        weights = np.clip(boxes.heights(labels.xyxy), 1, 60) / np.sqrt(np.bincount(view)[view])
        weights[labels.named(*recipe.auxiliary)] *= AUXILIARY_WEIGHT
        self.chances = weights / weights.sum()

    def around_object(self, limit: Array, fill: bool, rng: np.random.Generator) -> Window:
        """A window on one object: of size `limit` if `fill`, or else a margin around it."""
        if not self.objects:
            return self.anywhere(limit if fill else limit // 2, rng)
        index, row = self.objects[rng.choice(len(self.objects), p=self.chances)]
        image, labels = _load(self.samples[index], self.max_pixels)
        box = labels.xyxy[row]
        height = max(box[3] - box[1], 1)
        if boxes.areas(box) > CLOSE_UP * image.shape[0] * image.shape[1]:
            zoom = min(_log_uniform(2 * HEIGHTS[0], HEIGHTS[1], rng) / height, ZOOM[1])
        else:
            low, high = np.clip(np.divide(HEIGHTS, height), *ZOOM)
            zoom = _log_uniform(low, high, rng)
        extent = boxes.sizes(box) * zoom
        size = np.minimum(limit, extent * rng.uniform(1.15, 1.8) + rng.uniform(16, (90, 60)))
        size = limit if fill else np.minimum(size, np.multiply(image.shape[1::-1], zoom))
        focus = boxes.centres(box) + rng.uniform(-0.5, 0.5, 2) * np.abs(size - extent) / zoom
        return _cut(image, labels, focus, zoom, size, rng)

    def anywhere(self, size: Array, rng: np.random.Generator) -> Window:
        image, labels = _load(self.samples[rng.choice(len(self.samples))], self.max_pixels)
        focus = rng.uniform(0, image.shape[1::-1])
        return _cut(image, labels, focus, _log_uniform(*ZOOM, rng), size, rng)


@lru_cache(CACHED_IMAGES)
def _load(sample: Sample, max_pixels: int) -> Window:
    return Window(*sample.as_seen(max_pixels))


def _cut(
    image: Image, labels: Labels, focus: Array, zoom: float, size: Array, rng: np.random.Generator
) -> Window:
    """Centred as near `focus` as the image allows; black where the image is too small."""
    size, whole = np.maximum(size, 1).astype(int), np.array(image.shape[1::-1])
    scale = zoom * np.exp(rng.uniform(-0.04, 0.04, 2))
    span = np.clip(size / scale, 1, whole).astype(int)
    corner = np.clip(focus - span / 2, 0, whole - span).astype(int)
    width, height = np.clip(np.round(span * scale), 1, size).astype(int)
    region = image[corner[1] : corner[1] + span[1], corner[0] : corner[0] + span[0]]
    method = cv2.INTER_AREA if zoom < ZOOM[0] else cv2.INTER_LINEAR
    pixels = recoloured(cv2.resize(region, (width, height), interpolation=method), rng)
    scale = np.array([width, height]) / span
    labels = moved(labels, tuple(scale), tuple(-corner * scale))
    if rng.random() < 0.5:
        pixels, labels = flipped(pixels, labels)
    return Window(pixels, labels)


def _log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
