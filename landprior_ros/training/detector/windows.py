"""Cutting scaled and mirrored windows out of labelled images."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.model.card import VIEWS
from landprior_ros.perception import boxes
from landprior_ros.perception.image_plane import flipped, moved
from landprior_ros.perception.viewpoint import mirrored, view_of
from landprior_ros.samples import Labels, Sample
from landprior_ros.training.photometric import CACHED_IMAGES, log_uniform, recoloured
from landprior_ros.training.recipe import DetectorRecipe

ZOOM = (0.5, 1.7)
ALIASING_ZOOM = 0.6  # below it, bilinear sampling skips pixels
STRETCH = 0.05
HEIGHTS = (20, 230)  # pixels that the object in focus is kept within
CLOSE_UP = 0.25  # an object that fills this share of its image may appear at any size
AUXILIARY_WEIGHT = 0.25


class Window(NamedTuple):
    image: Image
    labels: Labels  # in the window's pixels, and not clipped to it


class Source:
    """A data set to cut windows from. Rare views come up more often, and tiny objects less."""

    def __init__(self, samples: Sequence[Sample], recipe: DetectorRecipe) -> None:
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
        whole = (labels.occlusion == 0) & (labels.truncation == 0) & np.isfinite(labels.alpha)
        sharp = labels.named(*recipe.categories) & (boxes.heights(labels.xyxy) > 2 * HEIGHTS[0])
        self.clear = np.flatnonzero(whole & sharp)  # the objects that can be cut out
        self._alphas = labels.alpha[self.clear]

    def around_object(self, limit: Array, fill: bool, rng: np.random.Generator) -> Window:
        """A window on one object: of size `limit` if `fill`, or else a margin around it."""
        if not self.objects:
            return self.anywhere(limit if fill else limit // 2, rng)
        index, row = self.objects[rng.choice(len(self.objects), p=self.chances)]
        image, labels = _load(self.samples[index], self.max_pixels)
        box = labels.xyxy[row]
        height = max(box[3] - box[1], 1)
        if boxes.areas(box) > CLOSE_UP * image.shape[0] * image.shape[1]:
            zoom = min(log_uniform(2 * HEIGHTS[0], HEIGHTS[1], rng) / height, ZOOM[1])
        else:
            low, high = np.clip(np.divide(HEIGHTS, height), *ZOOM)
            zoom = log_uniform(low, high, rng)
        extent = boxes.sizes(box) * zoom
        size = np.minimum(limit, extent * rng.uniform(1.15, 1.8) + rng.uniform(16, (90, 60)))
        size = limit if fill else np.minimum(size, np.multiply(image.shape[1::-1], zoom))
        focus = boxes.centres(box) + rng.uniform(-0.5, 0.5, 2) * np.abs(size - extent) / zoom
        return _cut(image, labels, focus, zoom, size, rng)

    def cut_out(self, height: float, along: float | None, rng: np.random.Generator) -> Window:
        """The box of one clear object, which lies `along` that angle, facing either way."""
        alphas = np.r_[self._alphas, mirrored(self._alphas)]
        chances = np.exp(0 * alphas if along is None else 8 * np.cos(2 * (alphas - along)))
        mirror, pick = divmod(rng.choice(len(alphas), p=chances / chances.sum()), len(self.clear))
        index, row = self.objects[self.clear[pick]]
        image, labels = _load(self.samples[index], self.max_pixels)
        box = boxes.clipped(labels.xyxy[row], *image.shape[1::-1]).round().astype(int)
        size = np.maximum(boxes.sizes(box) * height / boxes.heights(box), 1).astype(int)
        region, scale = image[box[1] : box[3], box[0] : box[2]], size / boxes.sizes(box)
        pixels = recoloured(cv2.resize(region, size.tolist(), interpolation=cv2.INTER_AREA), rng)
        own = moved(labels[row], tuple(scale), tuple(-box[:2] * scale))
        return Window(*flipped(pixels, own)) if mirror else Window(pixels, own)

    def anywhere(self, size: Array, rng: np.random.Generator) -> Window:
        image, labels = _load(self.samples[rng.choice(len(self.samples))], self.max_pixels)
        focus = rng.uniform(0, image.shape[1::-1])
        return _cut(image, labels, focus, log_uniform(*ZOOM, rng), size, rng)


@lru_cache(CACHED_IMAGES)
def _load(sample: Sample, max_pixels: int) -> Window:
    return Window(*sample.as_seen(max_pixels))


def _cut(
    image: Image, labels: Labels, focus: Array, zoom: float, size: Array, rng: np.random.Generator
) -> Window:
    """Centred as near `focus` as the image allows; black where the image is too small."""
    size, whole = np.maximum(size, 1).astype(int), np.array(image.shape[1::-1])
    scale = zoom * np.exp(rng.uniform(-STRETCH, STRETCH, 2))
    span = np.clip(size / scale, 1, whole).astype(int)
    corner = np.clip(focus - span / 2, 0, whole - span).astype(int)
    width, height = np.clip(np.round(span * scale), 1, size).astype(int)
    region = image[corner[1] : corner[1] + span[1], corner[0] : corner[0] + span[0]]
    method = cv2.INTER_AREA if zoom < ALIASING_ZOOM else cv2.INTER_LINEAR
    pixels = recoloured(cv2.resize(region, (width, height), interpolation=method), rng)
    scale = np.array([width, height]) / span
    labels = moved(labels, tuple(scale), tuple(-corner * scale))
    if rng.random() < 0.5:
        pixels, labels = flipped(pixels, labels)
    return Window(pixels, labels)
