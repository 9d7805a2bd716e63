"""A magnified look at each candidate, which judges it again and finds the last pixels."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from landprior_ros.training.backbone import pretrained_backbone
from landprior_ros.training.landmarks.chain import locations
from landprior_ros.training.landmarks.extractor import convolution
from landprior_ros.training.landmarks.heat_map import OUTPUTS, Estimates
from landprior_ros.training.recipe import LandmarkRecipe

# The magnified patch's pixels, and its features' cells.
SIDE = 64
CELLS = 8
WIDTH = 48


def size_of(pixels: Tensor) -> Tensor:
    return torch.cat([pixels.new_full((1,), pixels.shape[axis]) for axis in (3, 2)])


def patches_around(source: Tensor, xy: Tensor, size: Tensor, span: int, side: int) -> Tensor:
    """Squares of `side` samples over `span`, from maps that cover `size`. A row for each point."""
    offsets = (locations(source.new_zeros(1, 1, side, side), 1) / side - 0.5) * span
    grid = (xy[:, :, None] + offsets) / size * 2 - 1
    values = functional.grid_sample(source, grid, padding_mode="border", align_corners=False)
    return values.transpose(1, 2).flatten(0, 1).unflatten(2, (side, side))


class SecondLook(nn.Module):
    def __init__(self, recipe: LandmarkRecipe, context_channels: int) -> None:
        super().__init__()
        self.span = recipe.second_look
        self.kinds = len(recipe.categories)
        self.detail = recipe.detail
        backbone = pretrained_backbone(recipe)
        self.trunk = nn.Sequential(backbone.conv_stem, backbone.bn1, *backbone.blocks[:2])
        self.from_patch = convolution(backbone.feature_info[2]["num_chs"], WIDTH)
        self.from_context = nn.Conv2d(context_channels, WIDTH, 1)
        self.place = nn.Parameter(torch.zeros(WIDTH, CELLS, CELLS))  # the middle is likelier
        self.hidden = nn.Sequential(convolution(WIDTH, WIDTH, 3), convolution(WIDTH, WIDTH, 3))
        self.votes = nn.Conv2d(WIDTH, 3 * self.kinds, 1)
        self.verdict = nn.Sequential(
            nn.Linear(2 * WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, OUTPUTS - 2)
        )

    def cut(self, pixels: Tensor, features: Tensor, xy: Tensor) -> tuple[Tensor, Tensor]:
        """The pixels and the first look's features around image × point × 2, a row a point."""
        size = size_of(pixels) / self.detail
        return patches_around(pixels, xy, size, self.span, SIDE), patches_around(
            features, xy, size, self.span, CELLS
        )

    def forward(self, patches: Tensor, context: Tensor, xy: Tensor, kind: Tensor) -> Estimates:
        """One estimate for each row of `cut`, whose centres and kinds are given."""
        seen = self.from_patch(self.trunk(patches.contiguous(memory_format=torch.channels_last)))
        hidden = self.hidden(seen + self.from_context(context) + self.place)
        votes = self.votes(hidden).flatten(2).unflatten(1, (self.kinds, 3))
        votes = (votes * functional.one_hot(kind, self.kinds)[..., None, None]).sum(1)
        weights = votes[:, :1].softmax(dim=2)
        pitch = self.span / CELLS
        offsets = (locations(hidden, 1).T + votes[:, 1:]) * pitch - self.span / 2
        cells = hidden.flatten(2)
        verdict = self.verdict(torch.cat([(weights * cells).sum(2), cells.mean(2)], dim=1))
        return Estimates(verdict[:, 0], xy + (weights * offsets).sum(2), verdict[:, 1:])
