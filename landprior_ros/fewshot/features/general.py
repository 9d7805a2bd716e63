"""General features of a box's crop, on which the taught stage's templates lie.

A window is a grid of 3×3 cells from two of the backbone's maps, its widest map pooled whole, and
the box's aspect ratio. Each part is centred, and has a fixed length.
"""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np
import onnx

from landprior_ros.arrays import Array, Image
from landprior_ros.fewshot.features.interface import Layout
from landprior_ros.fewshot.weights import BIAS, Weights
from landprior_ros.model.builder import FLOAT, UINT8, Builder, Tensor, as_model, chain, ends
from landprior_ros.model.card import VIEWS, TaughtStage
from landprior_ros.model.session import Session, open_session
from landprior_ros.model.stages import TAUGHT_STAGE
from landprior_ros.perception import crop_stage, heads
from landprior_ros.perception.taught_stage import INPUTS, OUTPUTS

WINDOWS = f"{TAUGHT_STAGE}.windows"
CELLS = 3
GRID_LENGTH = 0.7  # of each map's cells together; the pooled map's is 1
ASPECT_WEIGHT = 0.15


class GeneralFeatures(Layout):
    cost = 0.25

    def __init__(
        self,
        extractor: onnx.GraphProto,
        channels: Sequence[int],
        settings: TaughtStage,
        threads: int | None = None,
    ) -> None:
        self.extractor = extractor
        self.channels = tuple(channels)  # of a cell, and of the pooled map
        self.settings = settings
        self.grid = (CELLS, CELLS, channels[0])
        self.length = CELLS**2 * channels[0] + channels[1] + 2
        self._threads = threads

    @classmethod
    def of(
        cls, g: Builder, maps: list[Tensor], values: list[Array], settings: TaughtStage
    ) -> "GeneralFeatures":
        """From a graph's maps, the widest last, and their `values` on some crops."""

        def normalised(x: Tensor, mean: Array, length: float) -> Tensor:
            x = g.Sub(x, mean)
            norm = g.ReduceL2(x, list(range(1, mean.ndim + 1)))
            return g.Div(x, g.Add(g.Mul(norm, 1 / length), 1e-6))

        grids = []
        for x, own in zip(maps[:-1], values, strict=False):
            cells = g.MatMul(g.Reshape(x, [0, 0, -1]), _pooling(g, x))
            mean = [
                cv2.resize(m, (CELLS, CELLS), interpolation=cv2.INTER_AREA) for m in own.mean(0)
            ]
            grids.append(normalised(cells, np.reshape(mean, (-1, CELLS**2)), GRID_LENGTH))
        grid = g.Flatten(g.Transpose(g.Concat(*grids, axis=1), perm=[0, 2, 1]))
        pooled = g.Sqrt(g.Flatten(g.GlobalAveragePool(maps[-1])))
        pooled = normalised(pooled, np.sqrt(values[-1].mean(axis=(2, 3))).mean(axis=0), 1)
        joined = g.Concat(grid, pooled, g.Mul(INPUTS[1], ASPECT_WEIGHT), axis=1)
        g.Pad(joined, [0, 0, 0, 1], BIAS, name=WINDOWS)
        inputs = dict(zip(INPUTS, [(UINT8, 4), (FLOAT, 2)], strict=True))
        channels = sum(own.shape[1] for own in values[:-1]), values[-1].shape[1]
        return cls(g.graph(inputs, {WINDOWS: (FLOAT, 2)}), channels, settings)

    def extract(self, image: Image, xyxy: Array, of_kinds: bool) -> Array:
        """Box × feature."""

        def run(*inputs: Array) -> list[Array]:
            return self._session.run(None, dict(zip(INPUTS, inputs, strict=True)))

        return crop_stage.in_batches(run, image, xyxy, self.settings.cropping(of_kinds))[0]

    def blank(self) -> Weights:
        """Weights that say nothing."""
        templates = np.zeros((len(VIEWS), self.length), np.float32)
        fitted = np.zeros((self.length, heads.OUTPUTS), np.float32)
        return Weights(
            templates, self.widths_for(np.ones(len(VIEWS))), fitted, fitted[: len(VIEWS)]
        )

    def stage(self, bank: Sequence[Weights]) -> onnx.GraphProto:
        """The extractor, with these categories' templates and heads on it."""
        if not bank:
            return self.extractor
        g = Builder(f"{TAUGHT_STAGE}_bank")
        rows = np.array([np.r_[weights.templates, weights.heads.T] for weights in bank])
        # Most are the same as another: latent views, and heads that were never told anything.
        index: dict[bytes, int] = {}
        picks = [[index.setdefault(row.tobytes(), len(index)) for row in own] for own in rows]
        distinct = np.array([np.frombuffer(row, rows.dtype) for row in index])
        products = g.Gemm(WINDOWS, distinct, transB=1)
        for name, own in zip(OUTPUTS, np.split(np.array(picks), [-heads.OUTPUTS], 1), strict=True):
            g.Gather(products, own, axis=1, name=name)
        graph = chain(self.extractor, g.graph({}, dict.fromkeys(OUTPUTS, (FLOAT, 3))))
        graph.output.extend(ends({WINDOWS: (FLOAT, 2)}))
        return graph

    @cached_property
    def _session(self) -> Session:
        return open_session(as_model(self.extractor), "the general features", self._threads)


def _pooling(g: Builder, x: Tensor) -> Tensor:
    """Position × cell of a square map: the share of each cell that each position covers."""
    side = g.Cast(g.side(x, 2), to=FLOAT)
    first = g.Unsqueeze(g.Cast(g.count_to(g.side(x, 2)), to=FLOAT), [1])
    lows, highs = (g.Div(g.Add(first, step), g.Div(side, float(CELLS))) for step in (0.0, 1.0))
    cells = np.arange(CELLS, dtype=float)
    shares = g.Relu(g.Sub(g.Min(highs, cells + 1), g.Max(lows, cells)))
    both = g.Mul(g.Unsqueeze(shares, [1, 3]), g.Unsqueeze(shares, [0, 2]))
    return g.Reshape(both, [-1, CELLS**2])
