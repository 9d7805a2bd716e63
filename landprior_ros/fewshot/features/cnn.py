"""Templates on a CNN's two maps: the neck at stride 8 and the trunk at stride 16.

A template is 3×3 cells, 16 pixels apart. A cell holds the neck's channels, then the trunk's.
The network's own depth covers large objects, and the heads, which read the middle cell, size them.
"""

import numpy as np
import onnx

from landprior_ros.arrays import Array
from landprior_ros.fewshot.features.interface import (
    ANCHORS,
    IMAGE,
    Features,
    Maps,
    anchor_grid,
    planes,
)
from landprior_ros.fewshot.weights import BIAS
from landprior_ros.model.builder import FLOAT, Builder, Tensor, chain
from landprior_ros.perception import boxes

STRIDE, COARSEST_STRIDE = 8, 32
CELLS = 3
LATENT_POSITIONS, LATENT_REACH = 9, 0.3  # how many, and how far from the middle in box sizes


class Cnn(Features):
    kind = "cnn"
    cost = 2e-4
    zooms = (0.6, 1.0, 1.6)
    heights = (20, 240)
    mining_rounds = 2

    def __init__(
        self, extractor: onnx.GraphProto, channels: tuple[int, int], threads: int | None = None
    ) -> None:
        super().__init__(extractor, threads)
        self.channels, self.grid = channels, (CELLS, CELLS, sum(channels))
        self.length = int(np.prod(self.grid)) + 1

    @classmethod
    def around(cls, network: onnx.GraphProto, channels: tuple[int, int]) -> "Cnn":
        """From a graph that takes `pixels` to `neck` and `trunk`."""
        before, after = Builder("input"), Builder("grid")
        planes(before, COARSEST_STRIDE, "constant", name="pixels")
        anchor_grid(after, "neck", float(STRIDE), STRIDE / 2, name=ANCHORS)
        outputs = {"neck": (FLOAT, 4), "trunk": (FLOAT, 4), ANCHORS: (FLOAT, 2)}
        return cls(chain(before.graph(IMAGE, {}), network, after.graph({}, outputs)), channels)

    def score(self, g: Builder, templates: Array, widths: Array) -> Tensor:
        filters = self.roots(templates).transpose(0, 3, 1, 2)
        for_neck, for_trunk = np.split(filters, self.channels[:1], axis=1)
        on_neck = g.Conv("neck", for_neck, BIAS * templates[:, -1], pads=[2] * 4, dilations=[2, 2])
        on_trunk = g.Conv("trunk", for_trunk, pads=[1] * 4)
        nearest = {"nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"}
        return g.Flatten(g.Add(on_neck, g.Resize(on_trunk, "", [1.0, 1, 2, 2], **nearest)), axis=2)

    def head_inputs_in(self, g: Builder, positions: Tensor) -> Tensor:
        columns = g.side("neck", 3)
        row, column = g.Div(positions, columns), g.Mod(positions, columns)
        on_trunk = g.Add(g.Mul(g.Div(row, 2), g.side("trunk", 3)), g.Div(column, 2))
        cells = [
            g.Gather(g.Flatten(g.Transpose(name, perm=[0, 2, 3, 1]), axis=3), index)
            for name, index in (("neck", positions), ("trunk", on_trunk))
        ]
        return g.Concat(*cells, axis=-1)

    def head_inputs(self, patches: Array) -> Array:
        return self.roots(patches)[:, CELLS // 2, CELLS // 2]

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
            y, x = (row + steps[:, None]) // coarseness, (column + steps) // coarseness
            inside = (y >= 0) & (y < values.shape[1]) & (x >= 0) & (x < values.shape[2])
            cells.append(np.moveaxis(values[:, y * inside, x * inside] * inside, 0, -1))
        flat = np.concatenate(cells, axis=-1).reshape(len(positions), self.length - 1)
        return np.c_[flat, np.full(len(positions), BIAS, np.float32)]
