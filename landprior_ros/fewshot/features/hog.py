"""Rigid templates on the HOG pyramid, each with its own view's aspect ratio."""

from collections.abc import Iterator

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.fewshot.features.hog_pyramid import CHANNELS, LEVELS, Margins
from landprior_ros.fewshot.features.interface import Features, Maps
from landprior_ros.fewshot.weights import BIAS
from landprior_ros.model.builder import Builder, Tensor
from landprior_ros.model.card import FeatureKind
from landprior_ros.perception import boxes

ROWS = 6
COLUMNS = 12
MIN_COLUMNS = 4
OBJECT_ROWS = 5  # the rest is context
ROOT_MARGINS: Margins = (ROWS // 2, COLUMNS // 2, ROWS // 2 - 1, COLUMNS // 2 - 1)
LATENT_POSITIONS = 6


class Hog(Features):
    kind: FeatureKind = "hog"
    grid = (ROWS, COLUMNS, CHANNELS)
    length = ROWS * COLUMNS * CHANNELS + 1
    cost = 0.002  # the paper's
    zooms = (1.0,)  # the pyramid holds the others
    heights = (42, 260)
    mining_rounds = 3

    def score(self, g: Builder, templates: Array, widths: Array) -> Tensor:
        levels = self._level_scores(g, templates, widths)
        return g.Concat(*(g.Flatten(scores, axis=2) for scores in levels), axis=1)

    def positions_for(self, anchors: Array, box: Array) -> Array:
        height = boxes.heights(box)
        shift = np.linalg.norm(anchors[:, :2] - boxes.centres(box), axis=1) / height
        misfit = shift + np.abs(np.log(OBJECT_ROWS * anchors[:, 2] / height))
        return np.argsort(misfit)[:LATENT_POSITIONS]

    def patches(self, maps: Maps, positions: Array) -> Array:
        roots = self._cut(maps, positions, "root", 1, (ROWS, COLUMNS))
        return np.c_[roots, np.full(len(positions), BIAS, np.float32)]

    def widths_for(self, aspects: Array) -> Array:
        even = 2 * np.round((OBJECT_ROWS * aspects + ROWS - OBJECT_ROWS) / 2)
        return np.clip(even, MIN_COLUMNS, COLUMNS).astype(int)

    def _level_scores(self, g: Builder, templates: Array, widths: Array) -> Iterator[Tensor]:
        filters = g.constant(self.roots(templates).transpose(0, 3, 1, 2))
        biases = g.constant(BIAS * templates[:, -1])
        return (g.Conv(f"root{level}", filters, biases) for level in range(LEVELS))

    @staticmethod
    def _cut(maps: Maps, positions: Array, name: str, step: int, size: tuple[int, int]) -> Array:
        """Position × flattened cells of the maps `name`, which have `step` cells to a root's."""
        shapes = np.array([maps[f"root{level}"].shape[2:] for level in range(LEVELS)])
        shapes -= (ROWS - 1, COLUMNS - 1)
        starts = np.r_[0, np.cumsum(shapes.prod(axis=1))]
        cut = np.empty((len(positions), *size, CHANNELS), np.float32)
        for index, position in enumerate(positions):
            level = np.searchsorted(starts, position, "right") - 1
            y, x = step * np.array(divmod(position - starts[level], shapes[level, 1]))
            cut[index] = np.moveaxis(
                maps[f"{name}{level}"][0, :, y : y + size[0], x : x + size[1]], 0, -1
            )
        return cut.reshape(len(positions), size[0] * size[1] * CHANNELS)
