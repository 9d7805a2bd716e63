"""From a recipe and data to a model file."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np

from landprior_ros.files import check_output
from landprior_ros.model.card import Card, LandmarkCard
from landprior_ros.samples import DONT_CARE, Sample
from landprior_ros.training import distributed
from landprior_ros.training.data_sets import found_sets, split
from landprior_ros.training.detector.train import train_detector
from landprior_ros.training.landmarks.job import LandmarkJob
from landprior_ros.training.recipe import IGNORE, DataSet, DetectorRecipe, LandmarkRecipe
from landprior_ros.training.run import TrainingRun, provenance
from landprior_ros.training.stages import fit_stage
from landprior_ros.training.warm_start import card_of

log = logging.getLogger(__name__)


def train(
    recipe: DetectorRecipe | LandmarkRecipe,
    data: Sequence[Path],
    out: Path,
    device: str = "auto",
    start: str | None = None,
) -> Card | None:
    """Train on the `train` split of each data set. The first is the main one.

    Of several processes, only the first writes the model and returns its card.
    """
    if start and Path(start).exists():
        check_output(out, Path(start))
    with distributed.joined(device) as own_device:
        run = TrainingRun(out, own_device, start)
        if isinstance(recipe, DetectorRecipe):
            return train_detector(recipe, data, run)
        return _train_locator(recipe, data, run)


def _train_locator(recipe: LandmarkRecipe, data: Sequence[Path], run: TrainingRun) -> Card | None:
    parent = card_of(run.start)
    named, others = found_sets(recipe, data)
    sets = named + others
    parts = [split(_ignoring(own, spec), spec, recipe.categories, recipe) for spec, own in sets]
    kept = [sample for samples, _ in parts for sample in samples]
    holdout = [sample for _, samples in parts for sample in samples]
    # Without shares from the recipe, every image is as likely as another.
    shares = [
        (len(samples), spec.share if named else len(samples))
        for (spec, _), (samples, _) in zip(sets, parts, strict=True)
    ]
    job = LandmarkJob(recipe, kept, shares)
    fingerprint = run.prepare(recipe, [*kept, *holdout], sets[0][1])
    log.info("%d images, and %d held out", len(kept), len(holdout))
    network = job.network(run.start, parent)
    same = isinstance(parent, LandmarkCard) and parent.names == recipe.categories
    former = cast(LandmarkCard, parent) if same and recipe.keep else None
    job_for = partial(LandmarkJob, samples=kept, shares=shares)
    fit_stage(job_for, recipe, network, run, fingerprint, "", former is not None)
    if distributed.rank():
        return None
    credits = [spec.credit or str(spec.path) for spec, _ in sets]
    facts = provenance(recipe, credits, [spec.licence for spec, _ in sets], holdout, parent)
    return job.finish(network, holdout, facts, run.out, former)


def _ignoring(samples: Sequence[Sample], spec: DataSet) -> list[Sample]:
    names = [name for name, meant in spec.names.items() if meant == [IGNORE]]

    def renamed(sample: Sample) -> Sample:
        labels = sample.labels
        category = np.where(labels.named(*names), DONT_CARE, labels.category)
        return replace(sample, labels=replace(labels, category=category))

    return [renamed(sample) if names else sample for sample in samples]
