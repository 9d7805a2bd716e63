"""The one landmark network. The paper's five methods and the shipped models are its settings."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from landprior_ros.training.landmarks.chain import Chain, Step, radial_basis
from landprior_ros.training.landmarks.extractor import Extractor
from landprior_ros.training.landmarks.heat_map import Estimates, HeatMap, covariance, peaks
from landprior_ros.training.landmarks.second_look import SecondLook
from landprior_ros.training.optimiser import mixed_precision
from landprior_ros.training.recipe import LandmarkRecipe

PAPER_STRIDE = 16
# Channels, kernel and stride.
PAPER_TRUNK = ((3, 0, 0), (32, 3, 2), (64, 3, 2), (64, 3, 2), (64, 3, 1), (128, 3, 2), (128, 5, 1))
# The radial basis's peak: the paper's, and one that does not drown normalised features.
PAPER_HINT = 50.0
HINT = 4.0
# Candidates of each kind.
IN_A_CROP = 1
IN_AN_IMAGE = 8
SURE = 10.0  # the logit of the paper's methods, which always answer


class FirstStage(NamedTuple):
    features: Tensor
    steps: list[Step]
    estimates: Estimates  # one from each cell of a heat map, or else the only one


class PaperTrunk(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Conv2d(inputs, outputs, size, stride, size // 2)
            for (inputs, _, _), (outputs, size, stride) in pairwise(PAPER_TRUNK)
        )
        self.channels = (PAPER_TRUNK[-1][0],)

    def forward(self, pixels: Tensor) -> tuple[Tensor]:
        features = pixels - 128
        for layer in self.layers:
            features = layer(features).relu()
        return (features,)


class Network(nn.Module):
    def __init__(self, recipe: LandmarkRecipe) -> None:
        super().__init__()
        paper = recipe.backbone == "paper"
        self.kinds = len(recipe.categories)
        self.extractor = PaperTrunk() if paper else Extractor(recipe)
        self.stride, self.hint = (PAPER_STRIDE, PAPER_HINT) if paper else (8, HINT)
        self.canvas = recipe.canvas
        self.candidates = IN_A_CROP if recipe.within else IN_AN_IMAGE
        self.detail = recipe.detail
        self.point_weight = recipe.point_weight
        width = self.extractor.channels[0]

        self.chain = self.heat_map = self.regression = self.second_look = None
        if recipe.chain:
            self.chain = Chain(recipe, width)
        if recipe.answer == "map":
            self.heat_map = HeatMap(width + self.kinds * bool(recipe.chain), width, self.kinds)
        if recipe.answer == "image":
            inputs = width * recipe.canvas[0] * recipe.canvas[1] // PAPER_STRIDE**2
            hidden = nn.Linear(inputs, 256), nn.LayerNorm(256), nn.ReLU()
            self.regression = nn.Sequential(nn.Flatten(), *hidden, nn.Linear(256, 2 * self.kinds))
        if recipe.second_look:
            self.second_look = SecondLook(recipe, width)

    def first_stage(self, pixels: Tensor) -> FirstStage:
        if self.detail > 1:
            pixels = functional.interpolate(pixels, self.canvas[::-1], mode="bilinear")
        with mixed_precision(pixels.device, self.training):
            features = self.extractor(pixels)[0].float()
        steps: list[Step] = []
        hints = []
        if self.chain:
            pooled = functional.avg_pool2d(features, self.chain.stride // self.stride)
            steps = self.chain(pooled, self.hint)
            hints = [radial_basis(steps[-1].prediction, features, self.stride, self.chain.sigma)]
        if self.heat_map:
            cells = self.heat_map(torch.cat([features, *hints], dim=1), self.stride)
            return FirstStage(features, steps, cells)
        if self.regression:
            pooled = functional.avg_pool2d(features, PAPER_STRIDE // self.stride)
            shares = 0.5 + 0.25 * self.regression(pooled).unflatten(1, (self.kinds, 1, 2))
            xy = shares * shares.new_tensor(self.canvas)
        else:
            xy = steps[-1].prediction[:, :, None]
        zero = torch.zeros_like(xy[..., :1])
        return FirstStage(
            features, steps, Estimates(zero[..., 0] + SURE, xy, zero.expand(-1, -1, -1, 3))
        )

    def proposals(self, first_stage: FirstStage, count: int) -> Estimates:
        rows, columns = first_stage.features.shape[2:]
        return (
            peaks(first_stage.estimates, rows, columns, count)
            if self.heat_map
            else first_stage.estimates
        )

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """`perception.locator.Guesses`, from image × BGR × row × column, 0 to 255."""
        first_stage = self.first_stage(pixels)
        logit, xy, spread = self.proposals(first_stage, self.candidates)
        if self.second_look:
            kind = torch.arange(self.kinds, device=xy.device)[:, None].expand_as(logit).flatten()
            seen = self.second_look.cut(pixels, first_stage.features, xy.flatten(1, 2))
            again = self.second_look(*seen, xy.flatten(0, 2), kind)
            xy = again.xy.reshape(xy.shape)
            spread = again.spread.reshape(spread.shape)
            logit = (logit + again.logit.reshape(logit.shape)) / 2
        latent = [step.latent for step in first_stage.steps] or [xy[:, :, 0]]
        scale = self.detail
        return logit, scale * xy, scale**2 * covariance(spread), scale * torch.stack(latent, dim=2)
