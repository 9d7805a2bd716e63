"""Training a detector: the dense stage, the per-object stage, calibration, and the priors."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from landprior_ros.errors import InputError
from landprior_ros.fewshot.bootstrap import learn_prior
from landprior_ros.fewshot.examples import USABLE, shots_of
from landprior_ros.fewshot.features.general import GeneralFeatures
from landprior_ros.fewshot.model import Model, read_model
from landprior_ros.fewshot.training_set import TrainingSet
from landprior_ros.model.card import ANY_OBJECT, Category, CropStage, DetectorCard, Suppression
from landprior_ros.model.session import open_bytes
from landprior_ros.perception.detector import Detector
from landprior_ros.perception.images import shrunk
from landprior_ros.perception.names import canonical
from landprior_ros.samples import Labels, Sample
from landprior_ros.training import distributed
from landprior_ros.training.detector import export, mining
from landprior_ros.training.detector.calibration import calibrated_card
from landprior_ros.training.detector.crops import CropJob, CropNetwork
from landprior_ros.training.detector.dense import DenseJob, DenseNetwork
from landprior_ros.training.detector.general import SETTINGS, GeneralJob, general_layers
from landprior_ros.training.detector.mix import OR, MixPart, Vocabulary, read_mix
from landprior_ros.training.detector.mosaic import Augmenter
from landprior_ros.training.detector.quantise import quantise
from landprior_ros.training.recipe import DetectorRecipe
from landprior_ros.training.run import TrainingRun, provenance
from landprior_ros.training.stages import fit_stage, int8_recipe, scaled, some_pixels
from landprior_ros.training.warm_start import card_of, inherit, read_weights

log = logging.getLogger(__name__)

SUPPRESSION = Suppression(overlap=0.6)  # its boxes are tight enough to tell parked cars apart
WIDTH_SHARE = 0.3
RECROP_HEIGHT = 150
GENERAL_BATCHES = 24  # that the general features are centred on


def train_detector(
    recipe: DetectorRecipe, data: Sequence[Path], run: TrainingRun
) -> DetectorCard | None:
    parent = _parent(run.start)
    sets = read_mix(recipe, data)
    categories = _categories(recipe, sets, parent)
    vocabulary = Vocabulary(recipe, [category.name for category in categories])
    banks = [vocabulary.group_of[name] for name in vocabulary.categories]
    settings = CropStage(categories=vocabulary.categories, banks=banks, recrop_height=RECROP_HEIGHT)
    holdout = [sample for own in sets for sample in own.holdout]
    samples = [*(sample for own in sets for sample in own.samples), *holdout]
    fingerprint = run.prepare(recipe, samples, samples)
    log.info("%d images, of which %d are held out", len(samples), len(holdout))

    augmenter = Augmenter(sets, vocabulary, recipe)
    pixels = some_pixels(DenseJob(recipe, augmenter))
    dense = DenseNetwork(recipe, len(vocabulary.groups), inherited=bool(parent))
    crops = CropNetwork(recipe, settings, inherited=bool(parent))
    crop_recipe = scaled(recipe, recipe.crop_steps, batch=recipe.batch * recipe.crop_batch)
    if parent:
        try:
            export.read_dense(dense, vocabulary.groups, parent)
            export.read_crops(crops, vocabulary.categories, parent)
        except KeyError as error:
            raise InputError(f"{run.start} has another backbone or neck than the recipe") from error
        dense.layers.renormalise(pixels)
        crops.layers.renormalise(some_pixels(CropJob(crop_recipe, augmenter, settings)))
    elif run.start:
        inherit(dense, read_weights(run.start))

    trained = {c.name for c in parent.card.categories if not c.prior} if parent else set()
    goes_on = trained.issuperset(vocabulary.categories)
    fit_stage(lambda own: DenseJob(own, augmenter), recipe, dense, run, fingerprint, "", goes_on)
    groups = [
        Category(name=bank, has_heading=False, has_size=False) for bank in dict.fromkeys(banks)
    ]
    card = DetectorCard(
        features="pyramid", categories=groups, max_pixels=recipe.max_pixels, suppression=SUPPRESSION
    )
    model = export.dense_model(dense, vocabulary.groups, card, pixels)
    proposer = Detector(open_bytes(model.to_bytes(), "the dense stage"), mining.MIN_SCORE)
    augmenter = Augmenter(
        [mining.mined(own, proposer, vocabulary) for own in sets], vocabulary, recipe
    )
    fit_stage(
        lambda own: CropJob(own, augmenter, settings),
        crop_recipe,
        crops,
        run,
        fingerprint,
        ".crops",
        goes_on,
    )
    general = parent.general if parent else None
    general = general or _general_features(recipe, augmenter, run, fingerprint)
    if distributed.rank():
        return None

    credits = [own.spec.credit or str(own.spec.path) for own in sets]
    licences = [own.spec.licence for own in sets]
    facts = provenance(recipe, credits, licences, holdout, parent.card if parent else None)
    stages = {"crops": settings, "taught": SETTINGS, "width_share": WIDTH_SHARE}
    card = model.card.model_copy(update={"categories": categories, **stages, **facts})
    model = replace(model, card=card, later_stages=(export.crop_graph(crops),), general=general)
    export.check_against_torch(model, dense, crops, shrunk(samples[0].image(), recipe.max_pixels))
    return finish(model, sets, recipe, run.out, parent)


def finish(
    model: Model, sets: Sequence[MixPart], recipe: DetectorRecipe, out: Path, parent: Model | None
) -> DetectorCard:
    """Calibrate the model, give it a prior from each bank, and write it."""
    card = calibrated_card(model, sets, recipe.precision, parent.card if parent else None)
    model = replace(model, card=card)
    model.save(out)
    # A source that this data lacks stays the parent's, whose features were nearly the same.
    priors = {p.category: p for p in parent.priors} if parent else {}
    banks = {bank: [c.name for c in card.categories if c.bank == bank] for bank in card.banks}
    for names in [*banks.values(), *[[ANY_OBJECT]] * card.any_object]:
        name = names[0]
        if samples := _source_samples(sets, name):
            log.info("learning a prior from %s", name)
            old = priors[name].crops if name in priors else None
            source = replace(model, general=None) if old else model
            training_set = TrainingSet(source, samples, names, np.random.default_rng(recipe.seed))
            prior = learn_prior(training_set, name, shots_of(samples, name))
            priors[name] = replace(prior, crops=old or prior.crops)
    own = (replace(prior, fingerprint=model.fingerprint) for prior in priors.values())
    replace(model, priors=tuple(own)).save(out)
    return card


def _source_samples(sets: Sequence[MixPart], name: str) -> Sequence[Sample]:
    """Of the first set that labels all of that name, and has some that show well."""
    for own in sets:
        labels = own.labels
        complete = own.spec.boxes == "labelled" and name not in own.spec.unlabelled
        if complete and (labels.named(name) & USABLE.admits(labels)).any():
            return own.samples
    return ()


def _general_features(
    recipe: DetectorRecipe, augmenter: Augmenter, run: TrainingRun, fingerprint: str
) -> GeneralFeatures:
    layers = general_layers(recipe)
    changes = {"optimiser": "adamw", "trunk_rate": 1, "weight_decay": 0, "batch": 4 * recipe.batch}
    job = GeneralJob(int8_recipe(recipe).model_copy(update=changes), augmenter, layers)
    crops = some_pixels(job, GENERAL_BATCHES)
    if recipe.quantise:
        quantise(layers, crops[: len(crops) // 4])
        run.fit(job, layers, fingerprint, ".general.int8")
    return export.general_features(layers, crops, SETTINGS)


def _parent(start: str | None) -> Model | None:
    if not start or not (card := card_of(start)):
        return None
    if not (isinstance(card, DetectorCard) and card.crops):
        raise InputError(f"{start} is not a two-stage detector, so none can be trained from it")
    return read_model(start)


def _categories(
    recipe: DetectorRecipe, sets: Sequence[MixPart], parent: Model | None
) -> tuple[Category, ...]:
    """What is told of each by the labels, or was by those of the model that training starts from.

    A recipe with `sets` may be given a part of them, so a category with no label is left out.
    """
    labels = Labels.concatenate([own.labels for own in sets])
    known = {c.name: c for c in parent.card.categories if not c.prior} if parent else {}
    group_of = Vocabulary(recipe, recipe.categories).group_of
    first_names = np.array([name.split(OR)[0] for name in labels.category], str)
    categories = []
    for name in recipe.categories:
        own = labels[first_names == name]
        if not (len(own) or name in known):
            continue
        group = labels[
            np.isin(first_names, [n for n, g in group_of.items() if g == group_of[name]])
        ]
        old = known.get(name, Category(name=name, has_heading=False, has_size=False))
        category = Category(
            name=name,
            group="" if group_of[name] == name else group_of[name],
            on_request=canonical(name) in map(canonical, recipe.on_request),
            has_heading=old.has_heading or bool(np.isfinite(group.alpha).any()),
            has_size=old.has_size
            or bool(np.isfinite(own.size_lwh[:, 0] * own.pixels_per_metre).any()),
        )
        categories.append(category)
    missing = [name for name in recipe.categories if name not in {c.name for c in categories}]
    if not np.isin(first_names, recipe.categories).any() or (missing and not recipe.sets):
        present = ", ".join(sorted({name for own in sets for name in own.names})) or "none"
        wanted = (missing or recipe.categories)[0]
        raise InputError(f"no labels of {wanted!r} to train on; there are: {present}")
    if missing:
        log.info("no labels, and so left out: %s", ", ".join(missing))
    return tuple(categories)
