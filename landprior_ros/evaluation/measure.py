"""Filling in a new model's card: its thresholds and its scores."""

import logging
from collections.abc import Sequence

from landprior_ros.evaluation.frames import with_detections
from landprior_ros.evaluation.protocol import HARD, Task
from landprior_ros.evaluation.ranking import rank
from landprior_ros.model.card import DetectorCard
from landprior_ros.model.session import open_bytes
from landprior_ros.perception.detector import Detector
from landprior_ros.samples import Sample

log = logging.getLogger(__name__)

MIN_HITS = 10  # fewer say too little about a threshold


def measured_card(model: bytes, unseen: Sequence[Sample]) -> DetectorCard:
    """The model's card, completed on samples that it was not trained on."""
    detector = Detector(open_bytes(model, "the new model"), threshold=0)
    frames, categories = with_detections(unseen, detector), []
    for category in detector.card.categories:
        ranking = rank(frames, Task.usual(category.name, 0.5), HARD) if frames else None
        if ranking is None or ranking.hit.sum() < MIN_HITS:
            log.warning(
                "too few of %r found in the scenes set aside to choose a threshold; it is %.2f",
                category.name,
                category.threshold,
            )
            categories.append(category)
            continue
        threshold = round(ranking.best_threshold(), 3)
        scores = {"AP on scenes set aside (hard, IoU 0.5)": round(ranking.ap, 1)}
        categories.append(category.model_copy(update={"threshold": threshold, "scores": scores}))
    return detector.card.model_copy(update={"categories": tuple(categories)})
