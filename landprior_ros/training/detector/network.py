"""The linear templates and heads that are trained with the extractor."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from landprior_ros.fewshot.features.cnn import CELLS, STRIDE
from landprior_ros.model.card import VIEWS
from landprior_ros.perception import heads
from landprior_ros.training.landmarks.extractor import Extractor, doubled
from landprior_ros.training.recipe import DetectorRecipe

BACKGROUND_LOGIT = -7.0  # per view, so that an untrained network sees almost nothing


class Network(nn.Module):
    """The extractor with a bank on top: the torch twin of `learning.bank_graph`."""

    def __init__(self, recipe: DetectorRecipe) -> None:
        super().__init__()
        self.extractor = Extractor(recipe)
        count, channels = len(recipe.learned), sum(self.extractor.channels)
        self.templates = nn.Parameter(2e-3 * torch.randn(count, len(VIEWS), CELLS, CELLS, channels))
        self.biases = nn.Parameter(torch.full((count, len(VIEWS)), BACKGROUND_LOGIT))
        self.heads = nn.Parameter(2e-3 * torch.randn(count, channels, heads.OUTPUTS))
        self.head_biases = nn.Parameter(torch.zeros(count, heads.OUTPUTS))
        with torch.no_grad():
            self.head_biases[:, heads.SIDES] = torch.tensor(30 / STRIDE).log()

    def view_logits(self, neck: Tensor, trunk: Tensor) -> Tensor:
        """Batch × category × view × row × column."""
        filters = self.templates.flatten(0, 1).permute(0, 3, 1, 2)
        on_neck, on_trunk = filters.split(self.extractor.channels, dim=1)
        logits = functional.conv2d(neck, on_neck, self.biases.flatten(), padding=2, dilation=2)
        logits = logits + doubled(functional.conv2d(trunk, on_trunk, padding=1))
        return logits.unflatten(1, self.biases.shape)

    def head_outputs(self, maps: tuple[Tensor, Tensor], owners: Tensor, cells: Tensor) -> Tensor:
        """Object × cell × output, for owners (image, category) and their cells (row, column)."""
        (neck, trunk), (image, category) = maps, owners.unbind(-1)
        image, (row, column) = image[:, None], cells.unbind(-1)
        features = [neck[image, :, row, column], trunk[image, :, row // 2, column // 2]]
        return torch.cat(features, -1) @ self.heads[category] + self.head_biases[category, None]
