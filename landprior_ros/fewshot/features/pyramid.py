"""Templates on a CNN's feature pyramid: one template serves every level, and so every size.

A template is one cell. It holds the level's channels, which suit the trained categories, and then
the trunk's, which keep what those do not need. Trained templates use the first part alone, so the
rest costs time only in a model that was taught.
"""

from itertools import pairwise

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.fewshot.features.cnn import Cnn
from landprior_ros.fewshot.features.interface import ANCHORS, IMAGE, Maps, anchor_grid
from landprior_ros.fewshot.weights import BIAS
from landprior_ros.model.builder import FLOAT, NEAREST, Builder, Tensor
from landprior_ros.perception import boxes

STRIDES = (8, 16, 32, 64)
CELLS_ACROSS = 6  # an object of the size that suits a level spans this many of its positions
LEVELS = [f"level{stride}" for stride in STRIDES]
# The trunk's one map, at the strides of all levels but the first, which shares the second's.
TRUNKS = [f"trunk{stride}" for stride in STRIDES[1:]]
PADDING = 32  # images are padded to a multiple of this
TRUNK_RMS = 0.4  # about a level's, so that one regulariser suits both parts of a cell


def octaves_from(xyxy: Array, stride: Array) -> Array:
    """How much larger each box is than the size that suits that stride."""
    sizes = boxes.sizes(xyxy)
    extent = np.maximum(np.sqrt(sizes.prod(axis=-1)), sizes.max(axis=-1) / 2)
    return np.log2(np.clip(extent / CELLS_ACROSS, STRIDES[0], STRIDES[-1]) / stride)


def padded_image(g: Builder) -> Tensor:
    """1×H×W×3 bytes."""
    extra = g.Mod(g.Neg(g.Shape("image")), [PADDING, PADDING, 1])
    return g.Unsqueeze(g.Pad("image", g.Concat([0, 0, 0], extra, axis=0)), [0])


class Pyramid(Cnn):
    kind = "pyramid"
    cells = 1
    cost = 1e-3
    zooms = (0.7, 1.0, 1.4)
    heights = (16, 600)

    @classmethod
    def of(
        cls, g: Builder, maps: list[Tensor], width: int, mean: Array, deviation: Array
    ) -> "Pyramid":
        """From a graph's levels and, last, its trunk at stride 16, with that map's statistics."""
        *levels, trunk = maps
        trunk = g.Div(g.Sub(trunk, mean[:, None, None]), deviation[:, None, None])
        # Every cell gets the same length: a pretrained trunk's are far longer at borders.
        rms = g.Sqrt(g.Add(g.ReduceMean(g.Mul(trunk, trunk), [1]), 1e-6))
        g.Div(trunk, g.Div(rms, TRUNK_RMS), name=TRUNKS[0])
        for finer, name in pairwise(TRUNKS):
            g.AveragePool(finer, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1, name=name)
        for level, name in zip(levels, LEVELS, strict=True):
            g.Identity(level, name=name)
        grids = (anchor_grid(g, n, float(s), s / 2) for n, s in zip(LEVELS, STRIDES, strict=True))
        g.Concat(*grids, axis=0, name=ANCHORS)
        outputs = dict.fromkeys([*LEVELS, *TRUNKS], (FLOAT, 4)) | {ANCHORS: (FLOAT, 2)}
        return cls(g.graph(IMAGE, outputs), (width, len(mean)))

    def from_levels(self, filters: Array, biases: Array) -> Array:
        """Whole templates from those that read the levels alone."""
        on_trunk = np.zeros((len(filters), self.channels[1]))
        return np.c_[filters, on_trunk, biases / BIAS].astype(np.float32)

    def score(self, g: Builder, templates: Array, widths: Array) -> Tensor:
        on_levels, on_trunk, biases = np.split(templates, np.cumsum(self.channels), axis=1)
        scores = g.Gemm(on_levels, _cells(g, LEVELS), BIAS * biases, transB=1)
        if not on_trunk.any():
            return scores
        filters = g.constant(on_trunk[..., None, None])
        maps = [g.Conv(name, filters) for name in TRUNKS]
        maps.insert(0, g.Resize(maps[0], "", [1.0, 1, 2, 2], **NEAREST))
        return g.Add(scores, g.Concat(*(g.Flatten(x, axis=2) for x in maps), axis=1))

    def apply_heads(self, g: Builder, positions: Tensor, heads: Array) -> Tensor:
        for_levels, for_trunks = np.split(heads, self.channels[:1], axis=1)
        outputs = g.MatMul(g.Gather(_cells(g, LEVELS), positions), for_levels)
        if not for_trunks.any():
            return outputs
        columns = g.side(LEVELS[0], 3)
        first = g.Mul(g.side(LEVELS[0], 2), columns)
        row = g.Div(positions, g.Mul(columns, 2))
        halved = g.Add(g.Mul(row, g.Div(columns, 2)), g.Div(g.Mod(positions, columns), 2))
        on_trunks = g.Where(g.Less(positions, first), halved, g.Sub(positions, first))
        return g.Add(outputs, g.MatMul(g.Gather(_cells(g, TRUNKS), on_trunks), for_trunks))

    def positions_for(self, anchors: Array, box: Array) -> Array:
        octaves = np.abs(octaves_from(box, anchors[:, 2]))
        level = np.flatnonzero(octaves <= octaves.min())
        return level[super().positions_for(anchors[level], box)]

    def patches(self, maps: Maps, positions: Array) -> Array:
        patches = np.full((len(positions), self.length), BIAS, np.float32)
        first = 0
        for level, trunk in zip(LEVELS, [TRUNKS[0], *TRUNKS], strict=True):
            rows, columns = maps[level].shape[2:]
            own = (first <= positions) & (positions < first + rows * columns)
            y, x = np.divmod(positions[own] - first, columns)
            step = rows // maps[trunk].shape[2]
            cells = maps[level][0][:, y, x], maps[trunk][0][:, y // step, x // step]
            patches[own, :-1] = np.concatenate(cells).T
            first += rows * columns
        return patches


def _cells(g: Builder, maps: list[Tensor]) -> Tensor:
    """Position × channel."""
    return g.Concat(*(g.Flatten(g.Transpose(x, perm=[0, 2, 3, 1]), axis=3) for x in maps), axis=0)
