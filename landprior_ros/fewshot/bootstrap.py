"""Learning a prior: source models, each from its own random draw of examples."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from landprior_ros.arrays import Array, Image
from landprior_ros.cores import serial_blas
from landprior_ros.fewshot.category_trainer import CategoryTrainer
from landprior_ros.fewshot.crop_set import crop_set
from landprior_ros.fewshot.crop_trainer import CropTrainer
from landprior_ros.fewshot.examples import Shot, bags_among, draw
from landprior_ros.fewshot.negatives import Negatives
from landprior_ros.fewshot.photos import photos_for, shots_in
from landprior_ros.fewshot.priors.prior import Prior
from landprior_ros.fewshot.priors.shape import ellipsoid
from landprior_ros.fewshot.regulariser import Regulariser
from landprior_ros.fewshot.training_set import TrainingSet
from landprior_ros.fewshot.weights import Weights, rescaled
from landprior_ros.model.card import ANY_OBJECT
from landprior_ros.progress import progress

# The paper's.
SOURCES = 5
PER_VIEW = 15
POOL_PER_VIEW = 45  # that the sources draw from
CROP_POOL_PER_VIEW = 100
JITTERED_A_SOURCE = 3  # boxes for each of those
REFERENCES = 160  # examples that are stored


@serial_blas()
def learn_prior(
    training_set: TrainingSet, name: str, shots: Sequence[Shot], mesh: Array | None = None
) -> Prior:
    """Its mean is the model's own category of that name, or else a model of the whole pool."""
    model = training_set.model
    rng = training_set.rng
    pool = draw(shots, POOL_PER_VIEW, rng)
    bags = training_set.bags(pool)
    whole = CategoryTrainer(model.features, bags, "none", None)
    negatives = training_set.mined(whole)

    sources = []
    for _ in progress(range(SOURCES), "source models"):
        drawn = bags_among(bags, pool, draw(pool, PER_VIEW, rng))
        templates = whole.svm.fit(drawn, negatives, Regulariser(), whole.templates)
        sources.append(replace(whole.weights(), templates=templates))

    own = model.weights_of(name)
    mean = _on_svm_scale(own, whole, negatives) if own else whole.weights()
    shape = ellipsoid(_proportions(pool)) if mesh is None else mesh
    prior = Prior(name.lower(), model.fingerprint, tuple(sources), mean, shape)
    return replace(prior, crops=_on_crops(training_set, prior, shots)) if model.general else prior


def _on_crops(training_set: TrainingSet, dense: Prior, shots: Sequence[Shot]) -> Prior:
    """The same on the model's general crop features."""
    features = training_set.model.general
    assert features
    rng = training_set.rng
    name = dense.category
    pool = draw(shots, CROP_POOL_PER_VIEW, rng)
    photos = photos_for(replace(training_set, backgrounds=0), {name: pool})
    photos = [replace(photo, scene=str(index)) for index, photo in enumerate(photos)]

    def anywhere(image: Image) -> Array:
        corners = rng.uniform(0, image.shape[1::-1], (2, 2, 2))
        return np.sort(corners, axis=1).reshape(-1, 4)

    data = crop_set(features, photos, [name], anywhere, training_set.mirror, rng, JITTERED_A_SOURCE)
    trainer = CropTrainer(features, name, "none", ())
    nothing = data.windows[:0]
    sources = []
    for _ in range(SOURCES):
        scenes = [shot.sample.scene for shot in draw(shots_in(photos, name), PER_VIEW, rng)]
        weights = trainer.fit(data[np.isin(data.crops.scene, scenes)], nothing)
        sources.append(replace(weights, heads=weights.heads[:0]))
    drawn = [shots[index] for index in rng.permutation(len(shots))[:REFERENCES]]
    mean = replace(trainer, prior_name="auto", contrast=1).fit(data, nothing)
    of_kinds = name != ANY_OBJECT  # a bank's objects are the negatives of its kinds
    examples = np.concatenate(
        [features.extract(shot.sample.image(), shot.label.xyxy, of_kinds) for shot in drawn]
    )
    return replace(dense, sources=tuple(sources), mean=mean, examples=examples)


def _on_svm_scale(weights: Weights, trainer: CategoryTrainer, negatives: Negatives) -> Weights:
    """Logits scaled and shifted so that examples and hard negatives score as under the SVM."""
    svm = replace(trainer.svm, widths=weights.widths)

    def landmarks(templates: Array) -> Array:
        windows, view = svm.choose(trainer.bags, templates)
        hardest = np.sort(negatives.scores(templates).max(axis=1))[-len(windows) :]
        return np.array([np.median(hardest), np.median((windows * templates[view]).sum(axis=1))])

    scale, shift = np.polyfit(landmarks(weights.templates), landmarks(trainer.templates), 1)
    return replace(
        weights, templates=rescaled(weights.templates, scale, shift), calibration=np.array([1.0, 0])
    )


def _proportions(shots: Sequence[Shot]) -> Array:
    """Length, width and height: from the labels, or else from the widest and narrowest boxes."""
    sizes = np.concatenate([shot.label.size_lwh for shot in shots])
    if np.isfinite(sizes).all(axis=1).any():
        return np.nanmedian(sizes, axis=0)
    left, top, right, bottom = np.concatenate([shot.label.xyxy for shot in shots]).T
    return np.r_[np.quantile((right - left) / (bottom - top), [0.9, 0.1]), 1]
