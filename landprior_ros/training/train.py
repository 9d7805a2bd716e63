"""From a recipe and data to a model file."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from landprior_ros.files import check_output
from landprior_ros.io.labels.formats import read_dataset
from landprior_ros.io.labels.holdout import set_aside
from landprior_ros.io.labels.overview import check_images, counts, write_sheet
from landprior_ros.model.card import Card
from landprior_ros.samples import Sample
from landprior_ros.training import distributed
from landprior_ros.training.checkpoint import Checkpoint
from landprior_ros.training.detector.job import DetectorJob
from landprior_ros.training.landmarks.job import LandmarkJob
from landprior_ros.training.loop import fit
from landprior_ros.training.recipe import DetectorRecipe, LandmarkRecipe, Recipe
from landprior_ros.training.warm_start import read_weights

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
        leading, weights = not distributed.rank(), read_weights(start) if start else None
        main, *others = (read_dataset(path, "train") for path in data)
        extra = [sample for samples in others for sample in samples]
        kept, aside = set_aside(main, recipe.categories, recipe.holdout, recipe.seed)
        fingerprint = _fingerprint(recipe, [*main, *extra], start)
        checkpoint = Checkpoint(out.with_suffix(".checkpoint"), fingerprint)
        checkpoint.steps_done()  # what will fail does so now, and not an hour in
        job: DetectorJob | LandmarkJob = (
            DetectorJob(recipe, kept, extra)
            if isinstance(recipe, DetectorRecipe)
            else LandmarkJob(recipe, kept, extra)
        )
        if leading:
            check_images([*main, *extra])
            write_sheet(main, sheet := out.with_suffix(".labels.jpg"))
            log.info("%s\nlook at %s to check the labels", counts([*main, *extra]), sheet)
            log.info(
                "%d images, %d extra, %d set aside for thresholds", *map(len, (kept, extra, aside))
            )
        network = fit(job, checkpoint, own_device, weights)
    credit = recipe.training_data or ", ".join(path.resolve().name for path in data)
    made_split = tuple(sample.key for sample in aside if not sample.split)
    facts = {"training_data": credit, "licence": recipe.licence, "set_aside": made_split}
    return job.finish(network, aside, facts, out) if leading else None


def _fingerprint(recipe: Recipe, samples: Sequence[Sample], start: str | None) -> str:
    """Of all that decides the weights."""
    afterwards = {
        "training_data",
        "licence",
        "quantise",
        "false_alarm_cost",
        "on_side",
        "on_wall",
        "recheck",
    }
    settings = recipe.model_dump_json(exclude=afterwards, exclude_defaults=True)
    digest = hashlib.sha256(f"{settings} {Path(start or '').name}".encode())
    for sample in samples:
        labels, points = sample.labels, sample.keypoints
        digest.update(" ".join([sample.name, *labels.category, *points.category]).encode())
        digest.update(np.c_[labels.xyxy, labels.alpha, labels.size_lwh].tobytes())
        digest.update(points.xy.tobytes())
    return digest.hexdigest()
