"""Training images that are dense with objects: mosaics of windows from the whole mix.

A CPU spends as long on empty road as on a car, so whole frames would waste most of the time.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.perception import boxes
from landprior_ros.perception.image_plane import moved
from landprior_ros.training.detector.mix import MixPart, Targets, Vocabulary
from landprior_ros.training.detector.occluders import occluded
from landprior_ros.training.detector.weather import in_bad_weather
from landprior_ros.training.detector.windows import Source, Window, cut, draw
from landprior_ros.training.photometric import degraded, is_dark, log_uniform, recoloured
from landprior_ros.training.recipe import DetectorRecipe

ANYWHERE_SHARE = 0.15  # of windows are cut anywhere: sky, road, bonnet
NATURAL_SHARE = 0.6  # of the others are near the image's own scale; the rest show any size
NATURAL_ZOOM = (0.65, 1.5)
ZOOM = (0.25, 3.0)
# A high tile often shows a near object, which may overflow it.
CLOSE_UP_SHARES = (0.04, 0.45)
CLOSE_UP_HEIGHTS = (160, 400)  # of tiles with those shares
CLOSE_UP_FILL = (0.5, 1.5)
MIN_HEIGHT = 20  # pixels, of the object in focus
MIN_TILE = 128
MIN_DEGRADED = 70  # pixels; blur or night would leave little of a lower window's object
OCCLUDED_HEIGHTS = (20, 160)
PADDING = 32  # the network sees up to this much black below and right of an image


class Mosaic(NamedTuple):
    image: Image
    labels: Targets
    tiles: Array  # window × xyxy
    labelled: Array  # window × group


class Augmenter:
    """Windows from the mix, with occluders and in other light."""

    def __init__(
        self, sets: Sequence[MixPart], vocabulary: Vocabulary, recipe: DetectorRecipe
    ) -> None:
        self.recipe = recipe
        self.vocabulary = vocabulary
        self.sources = [Source(own, vocabulary, recipe.max_pixels) for own in sets]
        self._cut_outs = [source for source in self.sources if source.spec.boxes == "cut_out"]
        self._shares = np.cumsum(
            [s.spec.share * (s.spec.boxes == "labelled") for s in self.sources]
        )

    def mosaic(self, size: tuple[int, int], rng: np.random.Generator) -> Mosaic:
        image = np.zeros((size[1], size[0], 3), np.uint8)
        used = np.array(size) - rng.integers(PADDING, size=2) * (rng.random(2) < 0.3)
        parts = []
        for tile in _tiles(used, 1 + rng.integers(self.recipe.patches + 1), rng):
            source = self.sources[draw(self._shares, rng)]
            window = self._window(source, boxes.sizes(tile), rng)
            for _ in range(rng.binomial(self.recipe.occluders, 1 / (2 + self.recipe.patches))):
                window = self._with_occluder(window, source, rng)
            pixels = self.relit(window, rng)
            left, top = tile[:2]
            right, bottom = tile[:2] + pixels.shape[1::-1]
            image[top:bottom, left:right] = pixels
            labels = moved(window.labels, (1, 1), (left, top))
            parts.append((labels, (left, top, right, bottom), source.labelled))
        every, tiles, labelled = zip(*parts, strict=True)
        return Mosaic(image, Targets.concatenate(every), np.array(tiles), np.array(labelled))

    def backdrop(self, size: Array, rng: np.random.Generator) -> Window:
        """Of that size, from the lower half of any image."""
        whole = self.sources[draw(self._shares, rng)].any_image(rng)
        limit = np.array(whole.image.shape[1::-1])
        zoom = max(log_uniform(0.6, 1.5, rng), *(1.2 * size / limit))
        return cut(whole, rng.uniform((0, 0.45), (1, 0.8)) * limit, zoom, size.astype(int), rng)

    def occluded(self, window: Window, row: int, own: Source, rng: np.random.Generator) -> Window:
        """By a vehicle of the same set, or by a cut-out."""
        if self._cut_outs and (not len(own.clear) or rng.random() < 0.3):
            own = self._cut_outs[rng.integers(len(self._cut_outs))]
        return occluded(window, row, own, rng)

    def relit(self, window: Window, rng: np.random.Generator) -> Image:
        image = recoloured(window.image, rng)
        if len(image) < MIN_DEGRADED and rng.random() < 0.7:
            return image
        if rng.random() < self.recipe.weather_share:
            whole = window.labels.truncation < 0.2
            vehicles = window.labels[whole & (self.vocabulary.group_indices(window.labels) == 0)]
            image = in_bad_weather(image, vehicles, rng)
        return degraded(image, rng)

    def _window(self, source: Source, size: Array, rng: np.random.Generator) -> Window:
        if not len(source.objects) or rng.random() < ANYWHERE_SHARE:
            whole = source.any_image(rng)
            zoom = max(log_uniform(0.6, 2, rng), *size / whole.image.shape[1::-1])
            return cut(whole, rng.uniform(0, whole.image.shape[1::-1]), zoom, size, rng)
        close_up = rng.random() < np.interp(size[1], CLOSE_UP_HEIGHTS, CLOSE_UP_SHARES)
        whole, row = source.any_object(rng, large=close_up)
        box = whole.labels.xyxy[row]
        extent = np.maximum(boxes.sizes(box), 1)
        fitting = (size / extent).min()
        if close_up:
            zoom = fitting * log_uniform(*CLOSE_UP_FILL, rng)
        elif rng.random() < NATURAL_SHARE:
            zoom = min(log_uniform(*NATURAL_ZOOM, rng), fitting * 1.1)
        else:
            zoom = fitting * log_uniform(0.3, 1.2, rng)
        zoom = np.clip(max(zoom, MIN_HEIGHT / extent[1]), *ZOOM)
        zoom = max(zoom, min(*size / whole.image.shape[1::-1]))  # fill it one way at least
        focus = boxes.centres(box) + rng.uniform(-0.55, 0.55, 2) * np.abs(size / zoom - extent)
        if close_up and rng.random() < 0.4:  # as one that is being passed
            focus[0] += rng.choice([-1, 1]) * size[0] / zoom * rng.uniform(0.2, 0.5)
        return cut(whole, focus, zoom, size, rng)

    def _with_occluder(self, window: Window, source: Source, rng: np.random.Generator) -> Window:
        labels = window.labels
        heights = boxes.heights(labels.xyxy)
        clear = (self.vocabulary.group_indices(labels) == 0) & (labels.occlusion == 0)
        rows = np.flatnonzero(
            clear & (heights > OCCLUDED_HEIGHTS[0]) & (heights < OCCLUDED_HEIGHTS[1])
        )
        if not len(rows) or is_dark(window.image):
            return window
        return self.occluded(window, rng.choice(rows), source, rng)


def _tiles(size: Array, count: int, rng: np.random.Generator) -> list[Array]:
    """Boxes that cover the canvas: the largest is cut in two until there are enough."""
    tiles = [np.r_[0, 0, size]]
    while len(tiles) < count and boxes.sizes(tiles[-1]).max() >= 2 * MIN_TILE:
        first = tiles.pop()
        axis = int((boxes.sizes(first) * [1, 1.5]).argmax())  # streets are wide
        second = first.copy()
        first[axis + 2] = second[axis] = first[axis] + boxes.sizes(first)[axis] * rng.uniform(
            0.3, 0.7
        )
        tiles = sorted([*tiles, first, second], key=boxes.areas)
    return tiles
