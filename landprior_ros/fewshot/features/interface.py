"""What learning needs to know about features."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np
import onnx

from landprior_ros.arrays import Array, Image
from landprior_ros.fewshot.weights import Weights
from landprior_ros.model.builder import FLOAT, UINT8, Builder, Signature, Tensor, as_model
from landprior_ros.model.card import FeatureKind
from landprior_ros.model.session import Session, open_session

IMAGE: Signature = {"image": (UINT8, 3)}
ANCHORS = "anchors"

Maps = dict[Tensor, Array]  # one image's feature maps, and the anchor of each position in them


class Layout:
    """Where a template's weights lie, which is all that the priors need to know.

    A *patch* is what the maps hold around one position. A *window* is the vector x that a
    template's w is multiplied with: the root's cells, then any parts, then the constant BIAS.
    All views share one grid of cells, and a narrower template uses the middle columns.
    """

    grid: tuple[int, int, int]  # the root's rows, columns and channels
    length: int  # of a window
    rigid = True  # a window is the same whichever template looks at it
    cost: float  # the SVM's C, for one negative window

    def windows(self, patches: Array, template: Array, width: int) -> Array:
        """The windows that one template sees in these patches."""
        return patches

    def feasible(self, templates: Array) -> Array:
        """The nearest templates that can be run."""
        return templates

    def widths_for(self, aspects: Array) -> Array:
        """Columns of cells for objects of these widths over heights."""
        return np.full(len(aspects), self.grid[1])

    def roots(self, templates: Array) -> Array:
        """A view of the root cells: template × row × column × channel."""
        return templates[:, : np.prod(self.grid)].reshape(len(templates), *self.grid)

    def mask(self, widths: Array) -> Array:
        """Template × feature: which weights exist."""
        mask = np.ones((len(widths), self.length), bool)
        columns = self.grid[1]
        used = np.abs(np.arange(columns) - (columns - 1) / 2) < widths[:, None] / 2
        self.roots(mask)[:] = used[:, None, :, None]
        return mask

    def resampled(self, weights: Weights, widths: Array) -> Array:
        """The templates stretched to other widths, so that their cells lie where a target's do."""
        templates = weights.templates.copy()
        rows, columns, _ = self.grid
        for root, old, new in zip(self.roots(templates), weights.widths, widths, strict=True):
            used = root[:, (columns - old) // 2 : (columns + old) // 2]
            stretched = cv2.resize(used, (int(new), rows)) * old / new
            root[:] = 0
            root[:, (columns - new) // 2 : (columns + new) // 2] = stretched
        return templates


class Features(Layout, ABC):
    """A dense extractor, and the way a template lies on its maps."""

    kind: FeatureKind
    zooms: Sequence[float]  # at which an example is shown
    heights: tuple[float, float]  # of the objects that can be found, in pixels
    mining_rounds: int

    def __init__(self, extractor: onnx.GraphProto, threads: int | None = None) -> None:
        self.extractor = extractor
        self.threads = threads

    @property
    def signature(self) -> Signature:
        return {v.name: (FLOAT, 2 if v.name == ANCHORS else 4) for v in self.extractor.output}

    def extract(self, image: Image) -> Maps:
        values = self._session.run(None, {"image": np.ascontiguousarray(image)})
        return dict(zip(self.signature, values, strict=True))

    @abstractmethod
    def score(self, g: Builder, templates: Array, widths: Array) -> Tensor:
        """Add to a graph the score of every template at every position: template × position."""

    def apply_heads(self, g: Builder, positions: Tensor, heads: Array) -> Tensor | None:
        """Add to a graph each bank's heads at its positions, if they read anything."""
        return None

    def head_inputs(self, patches: Array) -> Array:
        """What the heads read."""
        return patches[:, :0]

    @abstractmethod
    def positions_for(self, anchors: Array, box: Array) -> Array:
        """The few positions that may answer for an object, the best placed first."""

    @abstractmethod
    def patches(self, maps: Maps, positions: Array) -> Array: ...

    @cached_property
    def _session(self) -> Session:
        return open_session(as_model(self.extractor), "the feature extractor", self.threads)


def planes(g: Builder, multiple: int, mode: str, name: str = "") -> Tensor:
    """The image as 1×3×H×W floats, padded below and to the right to a multiple of pixels."""
    extra = g.Mod(g.Neg(g.Shape("image")), [multiple, multiple, 1])
    padded = g.Pad("image", g.Concat([0, 0, 0], extra, axis=0), mode=mode)
    return g.Cast(g.Transpose(g.Unsqueeze(padded, [0]), perm=[0, 3, 1, 2]), to=FLOAT, name=name)


def anchor_grid(g: Builder, cells: Tensor, unit: float, first: float, name: str = "") -> Tensor:
    """Position × (x, y, unit) for a map whose first position is at `first` pixels."""
    x, y = (g.Cast(g.count_to(g.side(cells, axis)), to=FLOAT) for axis in (3, 2))
    along_x = g.Add(g.Mul(g.Unsqueeze(x, [1]), [unit, 0, 0]), [first, first, unit])
    along_y = g.Mul(g.Unsqueeze(y, [1, 2]), [0, unit, 0])
    return g.Flatten(g.Add(along_y, along_x), axis=2, name=name)
