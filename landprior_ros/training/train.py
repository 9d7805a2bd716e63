"""From a recipe and data to a model file."""

import logging
from collections.abc import Sequence
from pathlib import Path

from landprior_ros.files import check_output
from landprior_ros.io.labels.formats import read_dataset
from landprior_ros.io.labels.holdout import set_aside
from landprior_ros.model.card import Card
from landprior_ros.training import distributed
from landprior_ros.training.detector.train import train_detector
from landprior_ros.training.landmarks.job import LandmarkJob
from landprior_ros.training.recipe import DetectorRecipe, LandmarkRecipe
from landprior_ros.training.run import TrainingRun, provenance
from landprior_ros.training.warm_start import card_of, inherit, read_weights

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
    weights = read_weights(run.start) if run.start else None
    main, *others = (read_dataset(path, "train") for path in data)
    extra = [sample for samples in others for sample in samples]
    kept, holdout = set_aside(main, recipe.categories, recipe.holdout, recipe.seed)
    job = LandmarkJob(recipe, kept, extra)
    fingerprint = run.prepare(recipe, [*main, *extra], main)
    log.info("%d images, %d extra, %d held out", len(kept), len(extra), len(holdout))
    network = job.network()
    if weights:
        inherit(network, weights)
    run.fit(job, network, fingerprint)
    if distributed.rank():
        return None
    credits = [path.resolve().name for path in data]
    facts = provenance(recipe, credits, [], holdout, card_of(run.start))
    return job.finish(network, holdout, facts, run.out)
