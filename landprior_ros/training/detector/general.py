"""The general crop features that teaching reads: ImageNet's backbone, in INT8.

Training it on any task would spoil it for others. So it learns only to give, in INT8, what it
gave in float.
"""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from landprior_ros.arrays import Array
from landprior_ros.model.card import TaughtStage
from landprior_ros.perception import boxes, crop_stage
from landprior_ros.training.detector.layers import Layers
from landprior_ros.training.detector.mosaic import Augmenter
from landprior_ros.training.detector.trunk import trunk
from landprior_ros.training.recipe import DetectorRecipe

JITTER = 0.1  # the deviation of a box's sides, in box sizes
SETTINGS = TaughtStage(preview_side=64, proposals=20, batch=3, patience=3, promising=-0.6)


def general_layers(recipe: DetectorRecipe) -> Layers:
    """Their outputs are the maps at strides 16 and 32, and the wide one."""
    layers, maps = trunk(recipe.model_copy(update={"drop_path": 0}), whole=True)
    layers.outputs = maps[1:]
    return layers.eval()


class GeneralJob:
    def __init__(self, recipe: DetectorRecipe, augmenter: Augmenter, teacher: Layers) -> None:
        self.recipe = recipe
        self._sources = [source for source in augmenter.sources if len(source.objects)]
        self._shares = np.sqrt(
            [len(s.objects) * (s.spec.boxes == "labelled") for s in self._sources]
        )
        self._teacher = deepcopy(teacher)
        self._teacher.int8 = False

    def batch(self, step: int, generators: Sequence[np.random.Generator]) -> list[Array]:
        return [np.concatenate([self._crop(rng) for rng in generators])]

    def losses(self, network: Layers, columns: Sequence[Tensor]) -> dict[str, Tensor]:
        with torch.no_grad():
            wanted = self._teacher.to(columns[0].device)(columns[0])
        errors = [
            (ours - theirs).square().mean() / theirs.var((0, 2, 3)).mean()
            for ours, theirs in zip(network(columns[0]), wanted, strict=True)
        ]
        return {"imitation": torch.stack(errors).mean()}

    def _crop(self, rng: np.random.Generator) -> Array:
        source = self._sources[rng.choice(len(self._sources), p=self._shares / self._shares.sum())]
        (image, labels), row = source.any_object(rng)
        box = boxes.jittered(labels.xyxy[[row]], JITTER, rng)
        return crop_stage.inputs_for(image, box, SETTINGS.of_others)["crops"]
