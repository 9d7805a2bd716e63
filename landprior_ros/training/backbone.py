"""The pretrained network that every model starts from."""

from typing import Any

import timm
import torch

from landprior_ros.errors import InputError
from landprior_ros.training.recipe import Recipe

COARSEST_STRIDE = 32


def pretrained_backbone(recipe: Recipe, inherited: bool = False) -> Any:
    """One of timm's networks, made to take BGR pixels from 0 to 255.

    If its weights will be `inherited` from a model, ImageNet's are not downloaded.
    """
    if not recipe.backbone.startswith("mobilenetv4_conv"):
        raise InputError(f"backbone {recipe.backbone!r} is not one of timm's mobilenetv4_conv*")
    try:
        backbone = timm.create_model(
            recipe.backbone,
            pretrained=recipe.pretrained and not inherited,
            drop_path_rate=recipe.drop_path,
        )
    except Exception as error:  # timm and the hub raise many kinds
        raise InputError(f"cannot load the backbone {recipe.backbone}: {error}") from error
    _absorb_normalisation(backbone)
    return backbone


@torch.no_grad()
def _absorb_normalisation(backbone: Any) -> None:
    """Make the first layer take raw BGR pixels, so that no pass over the image is spent on it."""
    mean, std = (
        torch.tensor(backbone.pretrained_cfg[key])[:, None, None] for key in ("mean", "std")
    )
    weight = backbone.conv_stem.weight
    backbone.bn1.running_mean += (weight * mean / std).sum((1, 2, 3))
    weight.copy_((weight / (255 * std)).flip(1))
