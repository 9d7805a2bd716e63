"""Templates on the CNN of a format 1 file: its neck at stride 8 and its trunk at stride 16.

A template is 3×3 cells, 16 pixels apart. A cell holds the neck's channels, then the trunk's.
The network's own depth covers large objects, and the heads, which read the middle cell, size them.
"""

import numpy as np
import onnx

from landprior_ros.arrays import Array
from landprior_ros.fewshot.features.interface import (
    Features,
    Maps,
)
from landprior_ros.fewshot.weights import BIAS
from landprior_ros.model.builder import NEAREST, Builder, Tensor
from landprior_ros.model.card import FeatureKind
from landprior_ros.perception import boxes

CELLS = 3
# How many, and how far from the middle in box sizes.
LATENT_POSITIONS = 9
LATENT_REACH = 0.3


class Cnn(Features):
    kind: FeatureKind = "cnn"
    cost = 2e-4
    zooms = (0.6, 1.0, 1.6)
    heights = (20, 240)
    mining_rounds = 2
    cells = CELLS

    def __init__(
        self, extractor: onnx.GraphProto, channels: tuple[int, int], threads: int | None = None
    ) -> None:
        super().__init__(extractor, threads)
        self.channels = channels
        self.grid = (self.cells, self.cells, sum(channels))
        self.length = int(np.prod(self.grid)) + 1

    def score(self, g: Builder, templates: Array, widths: Array) -> Tensor:
        filters = self.roots(templates).transpose(0, 3, 1, 2)
        for_neck, for_trunk = np.split(filters, self.channels[:1], axis=1)
        on_neck = g.Conv("neck", for_neck, BIAS * templates[:, -1], pads=[2] * 4, dilations=[2, 2])
        on_trunk = g.Conv("trunk", for_trunk, pads=[1] * 4)
        return g.Flatten(g.Add(on_neck, g.Resize(on_trunk, "", [1.0, 1, 2, 2], **NEAREST)), axis=2)

    def apply_heads(self, g: Builder, positions: Tensor, heads: Array) -> Tensor:
        columns = g.side("neck", 3)
        row = g.Div(positions, columns)
        column = g.Mod(positions, columns)
        on_trunk = g.Add(g.Mul(g.Div(row, 2), g.side("trunk", 3)), g.Div(column, 2))
        cells = [
            g.Gather(g.Flatten(g.Transpose(name, perm=[0, 2, 3, 1]), axis=3), index)
            for name, index in (("neck", positions), ("trunk", on_trunk))
        ]
        return g.MatMul(g.Concat(*cells, axis=-1), heads)

    def head_inputs(self, patches: Array) -> Array:
        return self.roots(patches)[:, self.cells // 2, self.cells // 2]

    def positions_for(self, anchors: Array, box: Array) -> Array:
        offsets = (anchors[:, :2] - boxes.centres(box)) / boxes.sizes(box)
        distance = np.linalg.norm(offsets, axis=1)
        nearest = np.argsort(distance)[:LATENT_POSITIONS]
        return nearest[distance[nearest] < np.clip(distance.min() + 1e-6, LATENT_REACH, 0.49)]

    def patches(self, maps: Maps, positions: Array) -> Array:
        row, column = np.divmod(positions[:, None, None], maps["neck"].shape[3])
        steps = 2 * (np.arange(CELLS) - CELLS // 2)
        cells = []
        for values, coarseness in ((maps["neck"][0], 1), (maps["trunk"][0], 2)):
            y = (row + steps[:, None]) // coarseness
            x = (column + steps) // coarseness
            inside = (y >= 0) & (y < values.shape[1]) & (x >= 0) & (x < values.shape[2])
            cells.append(np.moveaxis(values[:, y * inside, x * inside] * inside, 0, -1))
        flat = np.concatenate(cells, axis=-1).reshape(len(positions), self.length - 1)
        return np.c_[flat, np.full(len(positions), BIAS, np.float32)]
