"""One `landprior train`: where its files go, and the checkpoints that it resumes from."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from landprior_ros.io.labels.overview import check_images, counts, write_sheet
from landprior_ros.model.card import Card
from landprior_ros.samples import Sample
from landprior_ros.training import distributed
from landprior_ros.training.checkpoint import Checkpoint
from landprior_ros.training.loop import Job, Network, fit
from landprior_ros.training.recipe import Recipe

log = logging.getLogger(__name__)

# Settings that do not decide the weights, so that changing one does not stop a resume.
AFTERWARDS = {
    *("training_data", "licence", "quantise", "precision", "on_request"),
    *("false_alarm_cost", "on_side", "on_wall", "recheck"),
}


@dataclass(frozen=True)
class TrainingRun:
    out: Path
    device: torch.device
    start: str | None  # the model or checkpoint that it starts from

    def prepare(self, recipe: Recipe, samples: Sequence[Sample], shown: Sequence[Sample]) -> str:
        """Fail now, and not an hour in. Returns a fingerprint of all that decides the weights."""
        left_out: Any = dict.fromkeys(AFTERWARDS, True) | {"sets": {"__all__": {"labels"}}}
        settings = recipe.model_dump_json(exclude=left_out, exclude_defaults=True)
        digest = hashlib.sha256(f"{settings} {Path(self.start or '').name}".encode())
        for sample in samples:
            labels = sample.labels
            points = sample.keypoints
            digest.update(" ".join([sample.name, *labels.category, *points.category]).encode())
            digest.update(np.c_[labels.xyxy, labels.alpha, labels.size_lwh].tobytes())
            digest.update(points.xy.tobytes())
        self._checkpoint(digest.hexdigest()).steps_done()
        if not distributed.rank():
            check_images(samples)
            write_sheet(shown, sheet := self.out.with_suffix(".labels.jpg"))
            log.info(
                "%s\nlook at %s to check the labels", counts(samples).replace("\t", " or "), sheet
            )
        torch.manual_seed(recipe.seed)
        return digest.hexdigest()

    def fit(self, job: Job, network: Network, fingerprint: str, phase: str = "") -> Network:
        return fit(job, network, self._checkpoint(fingerprint, phase), self.device)

    def _checkpoint(self, fingerprint: str, phase: str = "") -> Checkpoint:
        return Checkpoint(self.out.with_suffix(f"{phase}.checkpoint"), fingerprint)


def provenance(
    recipe: Recipe,
    credits: Sequence[str],
    licences: Sequence[str],
    holdout: Sequence[Sample],
    parent: Card | None,
) -> dict[str, Any]:
    """A card's account of the data that was really seen, and of the model that it started from."""
    data = "; ".join(dict.fromkeys([recipe.training_data] if recipe.training_data else credits))
    terms = [*licences, recipe.licence, parent.licence if parent else ""]
    terms = [term for term in dict.fromkeys(terms) if term not in ("", "not stated")]
    terms = [term for term in terms if not any(term != other and term in other for other in terms)]
    if parent and data not in parent.training_data:
        data = f"{data.rstrip('.')}. It started from a model trained on: {parent.training_data}"
    elif parent:
        data = parent.training_data
    elif recipe.pretrained and "ImageNet" not in data:
        data = f"{data.rstrip('.')}. The backbone was pretrained on ImageNet."
    return {
        "training_data": data,
        "licence": " ".join(terms) or "not stated",
        "set_aside": tuple(sample.key for sample in holdout if not sample.split),
    }
