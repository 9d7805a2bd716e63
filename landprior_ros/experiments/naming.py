"""Naming a car's type or model from a few photos, with its box given and its view latent."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import logsumexp

from landprior_ros.experiments.report import TableCell
from landprior_ros.experiments.runner import Setup
from landprior_ros.experiments.testbed import model_with
from landprior_ros.fewshot.calibration import calibrated
from landprior_ros.fewshot.category_trainer import CategoryTrainer
from landprior_ros.fewshot.examples import Bag, Shot
from landprior_ros.fewshot.model import Model
from landprior_ros.fewshot.negatives import EVERY_VIEW, Negatives
from landprior_ros.fewshot.training_set import TrainingSet
from landprior_ros.fewshot.weights import Weights
from landprior_ros.io.labels.coco import read_coco

# Photos of each class.
POOL = 10
SHOTS = (1, 5)
METHODS = ("none", "dense", "auto")


def naming(setup: Setup, attribute: str) -> Iterator[TableCell]:
    model = model_with(setup, "cnn")
    rng = np.random.default_rng(0)
    train, val = (
        [
            Shot(sample, sample.labels[0])
            for sample in read_coco(setup.data / f"{split}.json", split, attribute)
        ]
        for split in ("train", "val")
    )
    training_set = TrainingSet(model, [], [], rng, mirror=False)
    names = sorted({shot.label.category[0] for shot in train})
    shuffled = [train[index] for index in rng.permutation(len(train))]
    pools = [
        training_set.bags([s for s in shuffled if s.label.named(name)[0]][:POOL]) for name in names
    ]
    tests = training_set.bags(val)
    truth = np.array([shot.label.category[0] for shot in val])
    patches = np.array([bag.patches[0] for bag in tests])
    example = np.array([bag.example for bag in tests])

    for shots in SHOTS:
        for _ in range(setup.draws):
            orders = [rng.permutation(pool[-1].example + 1)[:shots] for pool in pools]
            drawn = [
                [b for b in pool if b.example in order]
                for pool, order in zip(pools, orders, strict=True)
            ]
            for method in METHODS:
                logits = [
                    np.polyval(w.calibration, logsumexp(patches @ w.templates.T, axis=1))
                    for w in _bank(model, drawn, method)
                ]
                named = np.array(names)[
                    np.argmax([np.bincount(example, own, len(val)) for own in logits], axis=0)
                ]
                recalls = [np.mean(named[truth == name] == name) for name in np.unique(truth)]
                yield TableCell(
                    f"{len(names)} {attribute}s",
                    method,
                    f"k={shots}",
                    {"accuracy": 100 * float(np.mean(recalls))},
                )


def _bank(model: Model, classes: Sequence[Sequence[Bag]], method: str) -> Iterator[Weights]:
    """Each class's templates, learned against the other classes' photos."""
    everyone = [bag for bags in classes for bag in bags]
    owner = np.repeat(np.arange(len(classes)), [len(bags) for bags in classes])
    windows = np.array([b.patches[0] for b in everyone])
    scenes = np.array([b.scene for b in everyone])
    confusers = Negatives(
        windows, np.full(len(owner), EVERY_VIEW), scenes, np.ones(len(owner), bool)
    )
    for index, bags in enumerate(classes):
        trainer = CategoryTrainer(model.features, bags, method, model.prior)
        negatives = confusers[owner != index]
        trainer.improve(negatives)
        trainer.improve(negatives)  # now with the views that the first templates prefer
        if method == "auto":
            trainer.choose_strength(negatives)
        yield calibrated(trainer.weights(), trainer.scores(negatives))
