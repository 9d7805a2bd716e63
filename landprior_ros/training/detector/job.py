"""What `pipeline.train` needs to know about a detector."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from landprior_ros.errors import InputError
from landprior_ros.evaluation.measure import measured_card
from landprior_ros.fewshot.bootstrap import learn_prior
from landprior_ros.fewshot.examples import shots_of
from landprior_ros.fewshot.material import Material
from landprior_ros.fewshot.regulariser import Regulariser
from landprior_ros.model.card import Category, DetectorCard
from landprior_ros.perception.images import shrunk
from landprior_ros.samples import Labels, Sample
from landprior_ros.training.detector.batches import Batch, Examples
from landprior_ros.training.detector.export import export
from landprior_ros.training.detector.false_alarms import with_fewer_false_alarms
from landprior_ros.training.detector.losses import losses, template_penalty
from landprior_ros.training.detector.metres import with_refitted_metres
from landprior_ros.training.detector.network import Network
from landprior_ros.training.detector.quantise import quantised
from landprior_ros.training.recipe import DetectorRecipe

log = logging.getLogger(__name__)

CALIBRATION_IMAGES = 6


class DetectorJob:
    def __init__(
        self, recipe: DetectorRecipe, main: Sequence[Sample], extra: Sequence[Sample]
    ) -> None:
        labels = Labels.concatenate([sample.labels for sample in (*main, *extra)])
        self.recipe, self.main, self.extra = recipe, main, extra
        self.categories = tuple(_category(name, labels) for name in recipe.categories)
        self.examples = Examples(main, extra, recipe)

    def network(self) -> Network:
        return Network(self.recipe)

    def losses(self, network: Network, columns: Sequence[Tensor]) -> dict[str, Tensor]:
        penalty = self.recipe.template_decay * template_penalty(network.templates, Regulariser())
        return losses(network, Batch(*columns)) | {"prior": penalty}

    def finish(
        self, network: Network, unseen: Sequence[Sample], facts: dict[str, Any], out: Path
    ) -> DetectorCard:
        recipe, rng = self.recipe, np.random.default_rng(self.recipe.seed)
        card = DetectorCard(
            features="cnn",
            categories=self.categories,
            max_pixels=recipe.max_pixels,
            **facts,
        )
        model = export(network, card, check_on=shrunk(self.main[0].image(), recipe.max_pixels))
        if recipe.quantise:
            images = self.examples([rng] * CALIBRATION_IMAGES)[0]
            model = quantised(model, torch.from_numpy(images).permute(0, 3, 1, 2).float())
        model = with_fewer_false_alarms(
            model, self.main, self.extra, [*recipe.learned, *recipe.ignore]
        )
        model = with_refitted_metres(model, self.main)
        model = replace(model, card=measured_card(model.to_bytes(), unseen))
        model.save(out)

        source = recipe.categories[0]
        log.info("learning the prior from %s", source)
        material = Material(model, self.main, [*recipe.categories, *recipe.ignore], rng)
        model.with_prior(learn_prior(material, source, shots_of(self.main, source))).save(out)
        return model.card


def _category(name: str, labels: Labels) -> Category:
    own = labels[labels.named(name)]
    if not len(own):
        present = ", ".join(sorted(set(labels.category))) or "none"
        raise InputError(f"no labels of {name!r} to train on; there are: {present}")
    has_size = bool(np.isfinite(own.size_lwh[:, 0] * own.pixels_per_metre).any())
    return Category(name=name, has_heading=bool(np.isfinite(own.alpha).any()), has_size=has_size)
