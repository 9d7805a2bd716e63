"""Direct supervision: every cell gives the odds that a landmark is near, and where."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from landprior_ros.training.landmarks.chain import locations
from landprior_ros.training.landmarks.extractor import convolution

BACKGROUND_LOGIT = -6.0
MAX_LOGIT = 20.0
OUTPUTS = 6  # a logit, an offset and a spread


class Estimates(NamedTuple):
    """All start image × kind × candidate."""

    logit: Tensor
    xy: Tensor
    spread: Tensor  # the covariance's Cholesky factor: log σx, log σy, and y's slope on x


def covariance(spread: Tensor) -> Tensor:
    xx, own = (2 * spread[..., :2].clamp(-4, 6)).exp().unbind(-1)
    slope = spread[..., 2]
    entries = [xx, slope * xx, slope * xx, own + slope * slope * xx]
    return torch.stack(entries, dim=-1).unflatten(-1, (2, 2))


class HeatMap(nn.Module):
    def __init__(self, inputs: int, width: int, kinds: int) -> None:
        super().__init__()
        self.hidden = convolution(inputs, width, 3)
        self.outputs = nn.Conv2d(width, kinds * OUTPUTS, 1)
        with torch.no_grad():
            self.outputs.weight *= 0.1
            self.outputs.get_parameter("bias").zero_()[::OUTPUTS] = BACKGROUND_LOGIT

    def forward(self, features: Tensor, stride: int) -> Estimates:
        """One estimate from each cell."""
        outputs = self.outputs(self.hidden(features)).flatten(2)
        outputs = outputs.unflatten(1, (-1, OUTPUTS)).transpose(2, 3)
        xy = locations(features, stride) + stride * outputs[..., 1:3]
        return Estimates(outputs[..., 0], xy, outputs[..., 3:])


def peaks(cells: Estimates, rows: int, columns: int, count: int) -> Estimates:
    """The best local maxima. Each pools the odds, and averages the estimates, of 3×3 cells."""
    logit = cells.logit.unflatten(2, (rows, columns))
    odds = cells.logit.clamp(-2 * MAX_LOGIT, MAX_LOGIT).exp()[..., None]
    weighted = odds * torch.cat([torch.ones_like(odds), cells.xy, cells.spread], dim=-1)
    maps = weighted.transpose(2, 3).flatten(1, 2).unflatten(2, (rows, columns))
    sums = functional.avg_pool2d(maps, 3, 1, 1).flatten(2).unflatten(1, (-1, OUTPUTS)) * 9
    penalty = 4 * MAX_LOGIT * (logit < functional.max_pool2d(logit, 3, 1, 1)).flatten(2)
    best_logit, best = (sums[:, :, 0].log() - penalty).topk(count, dim=2)
    picked = sums.gather(3, best[:, :, None].expand(-1, -1, OUTPUTS, -1)).transpose(2, 3)
    means = picked[..., 1:] / picked[..., :1]
    return Estimates(best_logit, means[..., :2], means[..., 2:])
