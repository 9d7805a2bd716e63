"""The paper's chain: each latent landmark predicts where the next is, and the last the target."""

from itertools import pairwise, product
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from landprior_ros.training.optimiser import mixed_precision
from landprior_ros.training.recipe import LandmarkRecipe

GRID = (-1, -0.5, 0, 0.5, 1)  # of the reach, along each axis
RADIAL_BASIS_SIGMA = 15 / 16  # of the chain's stride
GAMMA = 0.1  # the weight of each location's own error, beside that of their mean
INNER_WEIGHT = 0.1  # of every step's loss but the last


class Step(NamedTuple):
    """All start image × kind; points are in pixels."""

    confidence: Tensor  # … × location: cᵢ
    estimates: Tensor  # … × location × 2: pᵢ
    latent: Tensor  # … × 2: where it looks, the centroid of its confidences
    prediction: Tensor  # … × 2: P


def locations(features: Tensor, stride: int) -> Tensor:
    """Location × (x, y): the middle of each cell of a map."""
    rows, columns = (torch.arange(side, device=features.device) for side in features.shape[2:])
    grid = torch.broadcast_tensors(columns[None], rows[:, None])
    return (torch.stack(grid, dim=-1).flatten(0, 1) + 0.5) * stride


def decode(outputs: Tensor, places: Tensor, reach: float) -> Step:
    """From … × location × 26: a confidence's logit, then one for each point of the offset grid."""
    grid = reach * outputs.new_tensor([(x, y) for y, x in product(GRID, GRID)])
    confidence = outputs[..., 0].softmax(dim=-1)
    estimates = places + outputs[..., 1:].softmax(dim=-1) @ grid
    weights = confidence[..., None]
    return Step(confidence, estimates, (weights * places).sum(-2), (weights * estimates).sum(-2))


def radial_basis(point: Tensor, features: Tensor, stride: int, sigma: float) -> Tensor:
    """A point of each kind as a map beside `features`, 1 at its peak."""
    squared = (locations(features, stride) - point[..., None, :]).square().sum(-1)
    values = torch.exp(-squared / (2 * sigma**2))
    return values.reshape(*point.shape[:2], *features.shape[2:])


def step_loss(step: Step, target: Tensor) -> Tensor:
    """H(P − y) + γ Σ cᵢ H(pᵢ − y), with Huber's δ = 1 on each coordinate."""

    def huber(error: Tensor) -> Tensor:
        return functional.huber_loss(error, torch.zeros_like(error), reduction="none").sum(-1)

    each = step.confidence * huber(step.estimates - target[..., None, :])
    return huber(step.prediction - target) + GAMMA * each.sum(-1)


def chain_loss(steps: list[Step], target: Tensor) -> Tensor:
    """Only the last step is told a label. The others aim at the next one's latent landmark."""
    inner = (step_loss(step, after.latent) for step, after in pairwise(steps))
    return step_loss(steps[-1], target) + INNER_WEIGHT * sum(inner)


class Chain(nn.Module):
    """One layer of its own for each step, then two that all steps share."""

    def __init__(self, recipe: LandmarkRecipe, inputs: int) -> None:
        super().__init__()
        self.kinds = kinds = len(recipe.categories)
        self.stride = recipe.chain_stride
        self.sigma = RADIAL_BASIS_SIGMA * self.stride
        self.reach = recipe.reach
        self.carry = recipe.carry
        width = recipe.chain_channels
        self.own = nn.ModuleList(
            nn.Sequential(nn.Conv2d(inputs + kinds, width, 5, padding=2), nn.BatchNorm2d(width))
            for _ in range(recipe.chain)
        )
        self.shared = nn.Conv2d(width, width, 5, padding=2)
        self.outputs = nn.Conv2d(width, kinds * (1 + len(GRID) ** 2), 5, padding=2)

    def forward(self, features: Tensor, hint_height: float) -> list[Step]:
        places = locations(features, self.stride)
        hint = torch.ones_like(features[:, :1]).expand(-1, self.kinds, -1, -1)
        carried = None
        steps = []
        for own in self.own:
            with mixed_precision(features.device, self.training):
                hidden = own(torch.cat([features, hint], dim=1))
                hidden = hidden if carried is None else hidden + carried
                hidden = self.shared(hidden.relu()).relu()
                outputs = self.outputs(hidden)
            outputs = outputs.float().flatten(2).unflatten(1, (self.kinds, -1))
            steps.append(decode(outputs.transpose(2, 3), places, self.reach))
            hint = hint_height * radial_basis(
                steps[-1].prediction, features, self.stride, self.sigma
            )
            carried = hidden if self.carry else None
        return steps
