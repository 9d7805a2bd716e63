"""A heat map on a detector's feature pyramid, for landmarks of every size in whole images.

Each cell gives the odds that a landmark of its level's size is near, where, and how large.
"""

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from landprior_ros.arrays import Array
from landprior_ros.fewshot.features.interface import anchor_grid
from landprior_ros.fewshot.features.pyramid import STRIDES
from landprior_ros.model.builder import FLOAT, Builder
from landprior_ros.perception.locator import Guesses
from landprior_ros.perception.table import NONE
from landprior_ros.training.detector.dense import feature_pyramid
from landprior_ros.training.detector.export import DENSE, constants_of
from landprior_ros.training.detector.graph import add_layers, read_layers
from landprior_ros.training.landmarks.batches import Batch
from landprior_ros.training.landmarks.chain import locations
from landprior_ros.training.landmarks.heat_map import BACKGROUND_LOGIT, MAX_LOGIT, Estimates
from landprior_ros.training.landmarks.losses import FAR, NEAR, NOTHING, in_unsure, misses
from landprior_ros.training.recipe import LandmarkRecipe

PARTS = [1, 2, 3, 2]  # a cell's outputs: a logit, an offset, a spread and a size
CELLS_ACROSS = 3.5  # a landmark of the size that suits a level spans this many of its cells
# Octaves from that size: a level answers within the first, and is wrong beyond the second.
LEVEL_REACH = (0.75, 1.6)
SIZE_WEIGHT = 2.0
# The cells that are reported of each kind, and the side that an image needs to have so many.
IN_AN_IMAGE = (160, 128)
IN_A_CROP = (24, 64)
AGREEING = 0.7  # strides; cells whose points are this close are pooled


class PyramidNetwork(nn.Module):
    def __init__(self, recipe: LandmarkRecipe, inherited: bool = False) -> None:
        super().__init__()
        self.layers = feature_pyramid(recipe, inherited)
        del self.layers.outputs[len(STRIDES) :]
        self.point_weight = recipe.point_weight
        self.candidates, self.min_side = IN_A_CROP if recipe.within else IN_AN_IMAGE
        kinds = len(recipe.categories)
        self.heads = nn.Parameter(2e-3 * torch.randn(kinds, recipe.neck_channels, sum(PARTS)))
        self.head_biases = nn.Parameter(torch.zeros(kinds, 1, sum(PARTS)))
        self.head_biases.data[..., 0] = BACKGROUND_LOGIT - 2

    def forward(self, pixels: Tensor) -> tuple[Estimates, Tensor, Tensor, Tensor]:
        """From N×H×W×3 bytes: each cell's estimate and log size, and its place and stride."""
        levels = list(zip(self.layers(pixels), STRIDES, strict=True))
        cells = torch.cat([x.permute(0, 2, 3, 1).flatten(1, 2) for x, _ in levels], 1).float()
        places = torch.cat([locations(x, stride) for x, stride in levels])
        stride = torch.cat([cells.new_full((x[0, 0].numel(), 1), s) for x, s in levels])
        outputs = cells[:, None] @ self.heads + self.head_biases
        logit, offset, spread, size = outputs.split(PARTS, dim=-1)
        spread = spread + (stride / STRIDES[0]).log() * stride.new_tensor([1, 1, 0])
        estimates = Estimates(logit[..., 0], places + stride * offset, spread)
        return estimates, size + (CELLS_ACROSS * stride).log(), places, stride[:, 0]

    def guesses(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The logits and points that the graph should give."""
        cells, _, _, stride = self(pixels)
        logit, best = cells.logit.topk(self.candidates)
        xy = cells.xy.gather(2, best[..., None].expand(-1, -1, -1, 2))
        near = (xy[:, :, :, None] - xy[:, :, None]).norm(dim=-1) < AGREEING * stride[best, None]
        votes = near * logit.clamp(-2 * MAX_LOGIT, MAX_LOGIT).exp()[:, :, None]
        return votes.sum(-1).log(), votes @ xy / votes.sum(-1, keepdim=True)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """The odds of all the cells near a landmark add up, and so do those of the wrong ones."""
        cells, log_size, places, stride = self(batch.pixels)
        image, point = torch.nonzero(batch.kinds != NONE, as_tuple=True)
        kind = batch.kinds[image, point]
        size = batch.sizes[image, point]
        with torch.no_grad():
            extent = torch.maximum(size.prod(-1).sqrt(), size.amax(-1) / 2).nan_to_num()
            suited = (extent / CELLS_ACROSS).clamp(STRIDES[0], STRIDES[-1])
            octaves = (suited[:, None] / stride).log2().abs()
            offsets = places - batch.points[image, point, None]
            distance = offsets.norm(dim=-1) / (NEAR * stride)
            right = (distance <= 1) & (octaves <= LEVEL_REACH[0])
            inside = (offsets.abs() < size[:, None] / 2).all(-1)
            undecided = ((distance <= FAR) | inside) & (octaves <= LEVEL_REACH[1])
            excused = torch.zeros_like(cells.logit).index_put((image, kind), 1.0 * undecided, True)
            wrong = (excused == 0) & ~in_unsure(places.expand_as(cells.xy), batch, STRIDES[0])
        against = cells.logit.masked_fill(~wrong, NOTHING).logsumexp(-1)

        logit, xy, spread = (part[image, kind] for part in cells)
        logit = logit.masked_fill(~right, NOTHING)
        in_favour = logit.logsumexp(-1)
        share = (logit.detach().softmax(-1) + right / right.sum(-1, keepdim=True).clamp_min(1)) / 2
        own = Estimates(logit, xy, spread)
        missed = misses(own, batch, (image, point), STRIDES[0], self.point_weight)
        off = (log_size[image, kind] - size.nan_to_num(1).log()[:, None]).abs().mean(-1)
        # A crowded view counts for more than another, but not by its number.
        weight = right.any(-1) * (batch.kinds != NONE).sum(1)[image].rsqrt()
        unseen = softplus(-in_favour) + softplus(against[image, kind] - in_favour)
        terms = {
            "score": softplus(against).sum() + weight @ unseen,
            "point": weight @ (share * missed).sum(-1) / 2,
            "size": SIZE_WEIGHT * (weight * size[:, 0].isfinite()) @ (share * off).sum(-1),
        }
        return {name: term / len(batch.pixels) for name, term in terms.items()}

    @torch.no_grad()
    def graph(self, images: str) -> onnx.GraphProto:
        """`Guesses`, from padded images: the best cells, each pooled with those that agree."""
        g = Builder(DENSE)
        levels = add_layers(g, self.layers, images)
        heads, biases = (g.exactly(getattr(self, n).numpy(), n) for n in ("heads", "head_biases"))
        shape = [0, 1, -1, self.heads.shape[1]]
        cells = (g.Reshape(g.Transpose(level, perm=[0, 2, 3, 1]), shape) for level in levels)
        outputs = g.Concat(*(g.Add(g.MatMul(own, heads), biases) for own in cells), axis=2)
        best = g.TopK(g.Gather(outputs, 0, axis=3), [self.candidates], results=2)[1]
        picked = g.GatherND(outputs, g.Unsqueeze(best, [3]), batch_dims=2)
        logit, offset, spread, size = g.Split(picked, PARTS, axis=3, results=len(PARTS))
        grids = (anchor_grid(g, x, float(s), s / 2) for x, s in zip(levels, STRIDES, strict=True))
        place, stride = g.Split(g.Gather(g.Concat(*grids, axis=0), best), [2, 1], axis=3, results=2)
        xy = g.Add(place, g.Mul(offset, stride))

        x, y = g.Split(xy, [1, 1], axis=3, results=2)
        dx, dy = (g.Sub(own, g.Transpose(own, perm=[0, 1, 3, 2])) for own in (x, y))
        near = g.Less(g.Sqrt(g.Add(g.Mul(dx, dx), g.Mul(dy, dy))), g.Mul(stride, AGREEING))
        odds = g.Exp(g.Clip(logit, -2 * MAX_LOGIT, MAX_LOGIT))
        votes = g.Mul(g.Cast(near, to=FLOAT), g.Transpose(odds, perm=[0, 1, 3, 2]))
        total = g.ReduceSum(votes, [3])

        def pooled(values: str, name: str = "") -> str:
            return g.Div(g.MatMul(votes, values), total, name=name)

        g.Squeeze(g.Log(total), [3], name="logit")
        pooled(xy, "xy")
        pooled(g.Mul(g.Exp(g.Clip(size, -4.0, 4.0)), g.Mul(stride, CELLS_ACROSS)), "size")
        logs, slope = g.Split(spread, [2, 1], axis=3, results=2)
        deviations = g.Mul(g.Exp(g.Clip(logs, -4.0, 6.0)), g.Div(stride, float(STRIDES[0])))
        xx, own = g.Split(g.Mul(deviations, deviations), [1, 1], axis=3, results=2)
        cross = g.Mul(slope, xx)
        entries = g.Concat(xx, cross, cross, g.Add(own, g.Mul(slope, cross)), axis=3)
        g.Reshape(pooled(entries), [0, 0, 0, 2, 2], name="covariance")
        g.Slice("xy", [0], [1], [2], name="chain")
        ranks = zip(Guesses._fields, (3, 4, 5, 4, 4), strict=True)
        return g.graph({}, {name: (FLOAT, rank) for name, rank in ranks})

    @torch.no_grad()
    def read(self, graph: onnx.GraphProto) -> None:
        """Take over the pyramid of a detector or a locator, and the latter's heads if they fit."""
        constants: dict[str, Array] = constants_of(graph)
        read_layers(self.layers, constants, DENSE)
        if np.shape(constants.get(f"{DENSE}/heads")) == self.heads.shape:
            self.heads.copy_(torch.tensor(constants[f"{DENSE}/heads"]))
            self.head_biases.copy_(torch.tensor(constants[f"{DENSE}/head_biases"]))
