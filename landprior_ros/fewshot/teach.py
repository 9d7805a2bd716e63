"""Teaching a model categories from a handful of examples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from landprior_ros.arrays import Array, Image
from landprior_ros.cores import serial_blas
from landprior_ros.errors import InputError
from landprior_ros.fewshot.calibration import calibrated
from landprior_ros.fewshot.category_trainer import CategoryTrainer
from landprior_ros.fewshot.crop_set import CropSet, crop_set
from landprior_ros.fewshot.crop_trainer import CropTrainer
from landprior_ros.fewshot.examples import LATENT, Bag, Shot
from landprior_ros.fewshot.holdout import OVERLAP, Outcome
from landprior_ros.fewshot.latent_svm import LatentSvm
from landprior_ros.fewshot.model import Model
from landprior_ros.fewshot.negatives import Negatives
from landprior_ros.fewshot.photos import FOLDS, photos_for, shots_in
from landprior_ros.fewshot.priors.prior import Prior
from landprior_ros.fewshot.threshold import judged
from landprior_ros.fewshot.training_set import TrainingSet
from landprior_ros.fewshot.weights import Weights, sharpened
from landprior_ros.model.card import ANY_OBJECT, VIEWS, Category
from landprior_ros.perception import boxes, taught_stage
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.detector import Detector
from landprior_ros.perception.names import canonical
from landprior_ros.perception.viewpoint import VIEW_CENTRES
from landprior_ros.progress import progress
from landprior_ros.samples import Sample

MAX_NAME_LENGTH = 100
RESERVED = (ANY_OBJECT, "all", "unknown", "dontcare")
# A bank may be a parent if it proposes this share of the examples, and is one if it reports that.
PROPOSED = 0.85
REPORTED = 0.8
MAX_TRIED = 60  # examples, that decide it
MINED = 20  # proposals in each photo
MIN_SCORE = 0.01
EVERY_SCENE = ""
JITTERED_AN_EXAMPLE = 10  # boxes
NO_BOXES = np.zeros((0, 4))
USUAL_PARENT = 0.85  # score


class Taught(NamedTuple):
    model: Model
    outcomes: list[Outcome]  # of each new category, at its threshold


@dataclass(frozen=True, eq=False)
class DenseFit:
    trainer: CategoryTrainer
    negatives: Negatives
    weights: Weights

    def without(self, scene: str) -> Weights:
        if scene == EVERY_SCENE:
            return self.weights
        refitted = sharpened(self.trainer.without(scene, self.negatives))
        return replace(refitted, calibration=self.weights.calibration)


@serial_blas()
def teach(
    training_set: TrainingSet,
    examples: Mapping[str, Sequence[Shot]],
    prior_name: str = "auto",
    size_lwh: tuple[float, float, float] | None = None,
) -> Taught:
    """The model with these categories added or replaced. Its others stay as they are.

    `size_lwh` replaces the parent's in a kind; other categories learn theirs from the examples.
    """
    model = training_set.model
    examples = {_checked(name, model): shots for name, shots in examples.items()}
    photos = photos_for(training_set, examples)
    training_set = replace(training_set, samples=photos)
    shots = {name: shots_in(photos, name) for name in examples}

    parents, doubtful = _parents(model, shots) if prior_name == "auto" else ({}, frozenset())

    @cache
    def attempt(alone: frozenset[str]) -> Taught:
        kinds = {name: bank for name, bank in parents.items() if name not in alone}
        return _taught(training_set, shots, kinds, prior_name, size_lwh)

    as_kinds, by_themselves = (attempt(frozenset(names)).outcomes for names in ((), doubtful))
    pairs = zip(as_kinds, by_themselves, strict=True)
    return attempt(doubtful & {own.name for kind, own in pairs if own.f1 > kind.f1})


def _taught(
    training_set: TrainingSet,
    shots: Mapping[str, Sequence[Shot]],
    parents: Mapping[str, str],
    prior_name: str,
    size_lwh: tuple[float, float, float] | None,
) -> Taught:
    model = training_set.model
    photos = training_set.samples
    categories = [
        _category(model, name, own, prior_name, parents.get(name), size_lwh)
        for name, own in shots.items()
    ]
    dense = {
        name: _dense_fit(replace(training_set, own=[name]), own, prior_name)
        for name, own in shots.items()
        if name not in parents
    }
    crops = {
        of_kinds: _crops(training_set, [c for c in categories if c.is_kind == of_kinds], dense)
        for of_kinds in {category.is_kind for category in categories if model.general}
    }

    frames = []
    references: dict[str, list[Array]] = {bank: [] for bank in parents.values()}
    for scene in progress(sorted({photo.scene for photo in photos}), "holding out"):
        trial = _fitted(model, categories, dense, crops, scene)
        detector = Detector(trial.opened(), MIN_SCORE, list(shots))
        frames += [(photo, detector(photo.image())) for photo in photos if photo.scene == scene]
        for bank, scores in references.items():
            scores.append(_reference_scores(trial, bank, scene, list(shots)))

    outcomes = []
    for index, category in enumerate(categories):
        alike = [c.name for c in categories if c.bank == category.bank]
        against = np.concatenate([[], *references.get(category.bank, [])])
        categories[index], outcome = judged(category, alike, frames, against)
        outcomes.append(outcome)
    return Taught(_fitted(model, categories, dense, crops, EVERY_SCENE), outcomes)


def _checked(name: str, model: Model) -> str:
    """A replaced category keeps its spelling, which subscribers may rely on."""
    if not (name.strip() and name.isprintable() and len(name) <= MAX_NAME_LENGTH):
        raise InputError(f"a category's name is 1 to {MAX_NAME_LENGTH} printable characters")
    if canonical(name) in {*RESERVED, *(canonical(own.group) for own in model.card.categories)}:
        raise InputError(f"{name!r} has another meaning in this model; take another name")
    return next((n for n in model.card.names if canonical(n) == canonical(name)), name.strip())


def _parents(
    model: Model, shots: Mapping[str, Sequence[Shot]]
) -> tuple[dict[str, str], frozenset[str]]:
    """The trained bank that proposes each category's examples, and those where it is unsure."""
    card = model.card
    trained = [category for category in card.categories if not category.prior]
    if not (trained and card.taught):
        return {}, frozenset()
    detector = Detector(model.opened(), card.taught.parent_score, [c.name for c in trained])
    found: dict[Sample, Detections] = {}
    parents = {}
    doubtful = set()
    for name, own in shots.items():
        tried = own[:: 1 + len(own) // MAX_TRIED]
        found |= {s.sample: detector(s.sample.image()) for s in tried if s.sample not in found}
        on = [
            found[sample][boxes.iou(label.xyxy, found[sample].xyxy)[0] > OVERLAP]
            for sample, label in tried
        ]
        for category in (category for category in trained if category.name not in shots):
            names = [c.name for c in trained if c.bank == category.bank]
            scores = np.array([rows.score[rows.named(*names)].max(initial=0) for rows in on])
            if np.mean(scores > 0) >= PROPOSED:
                parents[name] = category.bank
                doubtful |= {name} if np.mean(scores >= category.threshold) < REPORTED else set()
                break
    return parents, frozenset(doubtful)


def _category(
    model: Model,
    name: str,
    shots: Sequence[Shot],
    prior_name: str,
    parent: str | None,
    size_lwh: tuple[float, float, float] | None,
) -> Category:
    views = np.array([shot.view for shot in shots])
    sized = [np.isfinite(s.label.size_lwh * s.label.pixels_per_metre).all() for s in shots]
    kin = [category for category in model.card.categories if category.bank == parent]
    headed = views != LATENT
    return Category(
        name=name,
        group=parent or "",
        has_heading=any(c.has_heading for c in kin) if parent else bool(headed.any()),
        has_size=any(c.has_size for c in kin) if parent else any(sized),
        prior=prior_name,
        examples=tuple(np.bincount(views[headed], minlength=len(VIEWS)))
        if headed.any() and not parent
        else (len(shots),),
        calibration=(1, 0) if model.general else None,
        size_lwh=size_lwh if parent else None,
    )


def _dense_fit(training_set: TrainingSet, shots: Sequence[Shot], prior_name: str) -> DenseFit:
    model = training_set.model
    bags = training_set.bags(shots)
    sources = model.priors if prior_name == "auto" else model.priors[:1]
    source = max(sources, key=lambda prior: _likeness(model, prior, bags), default=None)
    trainer = CategoryTrainer(model.features, bags, prior_name, source)
    negatives = training_set.mined(trainer)
    held_out = trainer.choose_strength(negatives)
    return DenseFit(trainer, negatives, calibrated(trainer.weights(), held_out))


def _likeness(model: Model, prior: Prior, bags: Sequence[Bag]) -> float:
    """How well a source finds the examples, and tells their views."""
    templates = prior.mean.templates
    windows, view = LatentSvm(model.features, prior.mean.widths).choose(bags, templates, True)
    labelled = np.array([bag.view for bag in bags])
    agreement = np.cos(VIEW_CENTRES[view] - VIEW_CENTRES[labelled]) * (labelled != LATENT)
    return float(np.mean((windows * templates[view]).sum(axis=1) + agreement))


def _crops(
    training_set: TrainingSet, categories: Sequence[Category], dense: Mapping[str, DenseFit]
) -> CropSet:
    """Around the examples, and on what the taught stage will be shown. All are kinds, or none."""
    model = training_set.model
    features = model.general
    assert features
    of_kinds = categories[0].is_kind
    settings = features.settings.model_copy(update={"proposals": MINED})
    for category in categories:
        weights = None if of_kinds else dense[category.name].weights
        model = model.with_category(category, weights, features.blank())
    names = [category.name for category in categories]
    detector = Detector(model.opened(), None, names)

    def propose(image: Image) -> Array:
        _, candidates, parents = detector.known(image)
        if of_kinds:
            return Detections.concatenate(list(parents.values())).xyxy
        return taught_stage.proposals(candidates, model.card, NO_BOXES, settings)[0]

    photos = training_set.samples
    jittered = 0 if of_kinds else JITTERED_AN_EXAMPLE
    return crop_set(
        features, photos, names, propose, training_set.mirror, training_set.rng, jittered, of_kinds
    )


def _fitted(
    model: Model,
    categories: Sequence[Category],
    dense: Mapping[str, DenseFit],
    crops: Mapping[bool, CropSet],
    without: str,
) -> Model:
    """The model with the new categories, learned from all scenes but one."""
    priors = [prior.crops for prior in model.priors if prior.crops]
    for category in categories:
        on_crops = None
        if model.general:
            data = crops[category.is_kind]
            own = data.crops
            alone = not ((own.category == category.name) & (own.scene != without)).any()
            trainer = CropTrainer(
                model.general, category.name, category.prior or "", priors, category.is_kind
            )
            references = _references(model, category.group or ANY_OBJECT, without)[0]
            references = references[: None if category.prior == "auto" else 0]
            on_crops = trainer.fit(data[(own.scene != without) | alone], references)
        fit = dense.get(category.name)
        model = model.with_category(category, fit.without(without) if fit else None, on_crops)
    return model


def _references(model: Model, bank: str, without: str) -> tuple[Array, Array]:
    """The stored examples of a bank's sources: those to learn from, and those held out."""
    assert model.general
    names = {c.name for c in model.card.categories if c.bank == bank} | {bank}
    stored = [p.crops.examples for p in model.priors if p.crops and p.category in names]
    windows = np.concatenate([np.zeros((0, model.general.length), np.float32), *stored])
    held = (np.arange(len(windows)) % FOLDS).astype(str) == without
    return windows[~held], windows[held]


def _reference_scores(trial: Model, bank: str, scene: str, names: Sequence[str]) -> Array:
    """What a bank's kinds make of its plain objects, of which the photos may show none."""
    assert trial.card.taught
    kinds = [c.name for c in trial.card.on_crops if c.group == bank and c.name in names]
    templates = np.array([trial.crop_bank[name].templates[0] for name in kinds])
    scores = taught_stage.shared_score(_references(trial, bank, scene)[1] @ templates.T)
    return expit(scores + trial.card.taught.support_weight * logit(USUAL_PARENT))
