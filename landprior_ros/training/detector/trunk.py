"""The pretrained backbone that every network starts from, as plain layers."""

from typing import Any

from torch import nn

from landprior_ros.training.backbone import pretrained_backbone
from landprior_ros.training.detector.layers import PIXELS, Conv, Layers
from landprior_ros.training.recipe import Recipe

COARSE_BLOCKS = 4  # of the stride-32 stage; the rest cost more time than they give


def trunk(recipe: Recipe, whole: bool = False, inherited: bool = False) -> tuple[Layers, list[str]]:
    """The backbone's layers, and the names of its maps at strides 8, 16 and 32.

    The `whole` one has all its blocks, and also gives the wide map that ImageNet's classes read.
    """
    backbone = pretrained_backbone(recipe, inherited)
    layers = Layers()

    def adopted(x: str, conv: nn.Conv2d, norm: Any) -> str:
        plain = nn.BatchNorm2d(norm.num_features, norm.eps)
        plain.load_state_dict(norm.state_dict())
        return layers.adopt(x, Conv(conv, plain, isinstance(norm.act, nn.ReLU)), "trunk")

    def stage(x: str, blocks: Any) -> str:
        for block in blocks:
            start = x
            convs = [m for m in block.modules() if isinstance(m, nn.Conv2d)]
            norms = [m for m in block.modules() if isinstance(m, nn.BatchNorm2d)]
            for conv, norm in zip(convs, norms, strict=True):
                x = adopted(x, conv, norm)
            x = layers.add(start, x, block.drop_path) if block.has_skip else x
        return x

    stem = stage(adopted(PIXELS, backbone.conv_stem, backbone.bn1), backbone.blocks[0])
    if recipe.pretrained:
        layers.freeze()  # these hold a third of the training time
    fine = stage(stem, backbone.blocks[1])
    middle = stage(fine, backbone.blocks[2])
    coarse = stage(middle, backbone.blocks[3][: None if whole else COARSE_BLOCKS])
    wide = [stage(coarse, backbone.blocks[4])] if whole else []
    return layers, [fine, middle, coarse, *wide]
