"""Teaching a model a category from a handful of examples."""

from collections.abc import Sequence

import numpy as np

from landprior_ros.errors import InputError
from landprior_ros.fewshot.calibration import calibrated, threshold_for
from landprior_ros.fewshot.category_trainer import CategoryTrainer
from landprior_ros.fewshot.examples import LATENT, Shot
from landprior_ros.fewshot.model import Model
from landprior_ros.fewshot.training_set import TrainingSet
from landprior_ros.model.card import VIEWS, Category
from landprior_ros.perception.names import canonical

MAX_NAME_LENGTH = 100


def teach(
    training_set: TrainingSet, name: str, shots: Sequence[Shot], prior_name: str = "auto"
) -> Model:
    """The model with `name` added or replaced. Its other categories stay as they are.

    A replaced category keeps its spelling, which subscribers may rely on.
    """
    if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME_LENGTH):
        raise InputError(f"a category's name is 1 to {MAX_NAME_LENGTH} printable characters")
    model = training_set.model
    if canonical(name) in {canonical(own.group) for own in model.card.categories}:
        raise InputError(f"{name!r} is the name of a group of the model's categories; take another")
    bags = training_set.bags(shots)
    trainer = CategoryTrainer(model.features, bags, prior_name, model.prior)
    negatives = training_set.mined(trainer)
    held_out = trainer.choose_strength(negatives)
    weights = calibrated(trainer.weights(), held_out)

    views = np.array([shot.view for shot in shots])
    has_heading = bool((views != LATENT).any())
    if not has_heading:
        views = trainer.views[np.unique([bag.example for bag in bags], return_index=True)[1]]
    category = Category(
        name=next(
            (own for own in model.card.names if canonical(own) == canonical(name)), name.strip()
        ),
        threshold=threshold_for(weights, held_out),
        has_heading=has_heading,
        has_size=any(
            np.isfinite(shot.label.size_lwh * shot.label.pixels_per_metre).all() for shot in shots
        ),
        prior=prior_name,
        examples=tuple(np.bincount(views[views != LATENT], minlength=len(VIEWS))),
    )
    return model.with_category(category, weights)
