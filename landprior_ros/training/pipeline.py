"""From a recipe and data to a model file."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from landprior_ros.datasets.formats import read_dataset
from landprior_ros.datasets.holdout import set_aside
from landprior_ros.datasets.samples import Labels, Sample
from landprior_ros.errors import InputError
from landprior_ros.evaluation.measure import measured_card
from landprior_ros.learning.bootstrap import learn_prior
from landprior_ros.learning.examples import shots_of
from landprior_ros.learning.material import Material
from landprior_ros.perception.images import shrunk
from landprior_ros.perception.model_card import Category, ModelCard
from landprior_ros.training.batches import Batches
from landprior_ros.training.checkpoint import Checkpoint
from landprior_ros.training.export import export
from landprior_ros.training.loop import fit
from landprior_ros.training.recipe import Recipe

log = logging.getLogger(__name__)


def train(recipe: Recipe, data: Sequence[Path], out: Path, device: str = "auto") -> ModelCard:
    """Train on the `train` split of each data set. The first is the main one."""
    main, *others = (read_dataset(path, "train") for path in data)
    extra = [sample for samples in others for sample in samples]
    kept, aside = set_aside(main, recipe.categories, recipe.holdout, recipe.seed)
    card = _card(recipe, [*kept, *extra], data)
    checkpoint = Checkpoint(out.with_suffix(".checkpoint"), _fingerprint(recipe, [*main, *extra]))
    checkpoint.steps_done()  # this and the images fail now, if they will, not an hour in
    for sample in (*main, *extra):
        sample.image()
    log.info("%d images, %d extra, %d set aside for thresholds", len(kept), len(extra), len(aside))

    network = fit(recipe, Batches(kept, extra, recipe), checkpoint, _device(device))
    model = export(network, card, check_on=shrunk(main[0].image(), recipe.max_pixels))
    model = replace(model, card=measured_card(model.to_bytes(), aside))
    model.save(out)

    source, rng = recipe.categories[0], np.random.default_rng(recipe.seed)
    log.info("learning the prior from %s", source)
    material = Material(model, kept, [*recipe.categories, *recipe.ignore], rng)
    model.with_prior(learn_prior(material, source, shots_of(kept, source))).save(out)
    return model.card


def _card(recipe: Recipe, samples: Sequence[Sample], data: Sequence[Path]) -> ModelCard:
    labels = Labels.concatenate([sample.labels for sample in samples])
    categories = []
    for name in recipe.categories:
        own = labels[labels.named(name)]
        if not len(own):
            present = ", ".join(sorted(set(labels.category))) or "none"
            raise InputError(f"{data[0]}: no labels of {name!r} to train on; there are: {present}")
        has_size = bool(np.isfinite(own.size_lwh[:, 0] * own.pixels_per_metre).any())
        categories.append(
            Category(name=name, has_heading=bool(np.isfinite(own.alpha).any()), has_size=has_size)
        )
    return ModelCard(
        features="cnn",
        categories=tuple(categories),
        max_pixels=recipe.max_pixels,
        training_data=recipe.training_data or ", ".join(path.resolve().name for path in data),
        licence=recipe.licence,
    )


def _fingerprint(recipe: Recipe, samples: Sequence[Sample]) -> str:
    digest = hashlib.sha256(recipe.model_dump_json(exclude={"training_data", "licence"}).encode())
    for sample in samples:
        labels = sample.labels
        digest.update(" ".join([sample.name, *labels.category]).encode())
        digest.update(np.c_[labels.xyxy, labels.alpha, labels.size_lwh].tobytes())
    return digest.hexdigest()


def _device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"device is {name!r}; choose from auto, cpu, cuda")
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("device cuda: torch finds no GPU")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")
