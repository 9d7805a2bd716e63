"""The pretrained trunk and the neck that a locator stands on."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from landprior_ros.training.backbone import pretrained_backbone
from landprior_ros.training.recipe import Recipe

COARSE_BLOCKS = 4  # of the stride-32 stage; the rest cost more time than they give
CONTEXT_CHANNELS = 64
TAP_RMS = 0.4  # about the neck's, so that one regulariser suits the channels of both maps


def convolution(inputs: int, outputs: int, size: int = 1, groups: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, size, padding=size // 2, groups=groups, bias=False)
    linear = groups > 1
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.Identity() if linear else nn.ReLU(True))


def doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


class Extractor(nn.Module):
    """BGR pixels, 0 to 255, to two maps: `neck` at stride 8 and `trunk` at stride 16.

    The neck learns whatever the training categories need. The tap on the pretrained trunk keeps
    what they do not need, which is what a new category is later taught from.
    """

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        backbone = pretrained_backbone(recipe)
        self.stem = nn.Sequential(backbone.conv_stem, backbone.bn1, backbone.blocks[0])
        self.stem.requires_grad_(not recipe.pretrained)  # it holds a third of the training time
        self.frozen_stem = recipe.pretrained
        self.trunk = nn.ModuleList([*backbone.blocks[1:3], backbone.blocks[3][:COARSE_BLOCKS]])

        fine, middle = (stage["num_chs"] for stage in backbone.feature_info[2:4])
        coarse = backbone.blocks[3][0].pw_proj.conv.out_channels
        width = recipe.neck_channels
        self.from_coarse = convolution(coarse, CONTEXT_CHANNELS)
        self.from_middle = convolution(middle, CONTEXT_CHANNELS)
        self.from_fine = convolution(fine, width)
        self.context = nn.Sequential(
            convolution(CONTEXT_CHANNELS, CONTEXT_CHANNELS, 3), convolution(CONTEXT_CHANNELS, width)
        )
        self.neck = nn.Sequential(
            convolution(width, width, 3),
            convolution(width, width, 3, groups=width),
            convolution(width, width),
        )
        self.tap = nn.BatchNorm2d(middle, affine=False)
        self.channels = (width, middle)

    def train(self, mode: bool = True) -> "Extractor":
        super().train(mode)
        self.stem.train(mode and not self.frozen_stem)
        return self

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.trunk[0](self.stem(pixels))
        middle = self.trunk[1](fine)
        coarse = self.trunk[2](middle)
        context = self.context(self.from_middle(middle) + doubled(self.from_coarse(coarse)))
        # Every cell gets the same length: the pretrained trunk's are ten times longer at borders.
        tap = self.tap(middle)
        tap = tap * (TAP_RMS * torch.rsqrt((tap * tap).mean(dim=1, keepdim=True) + 1e-6))
        return self.neck(self.from_fine(fine) + doubled(context)), tap
