"""What a new detector's card takes from the held-out scenes: thresholds, confidences and errors."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import logit

from landprior_ros.arrays import Array
from landprior_ros.evaluation.calibration import best_threshold, platt, threshold_at
from landprior_ros.evaluation.frames import at_thresholds, with_detections
from landprior_ros.evaluation.kitti import Frames
from landprior_ros.evaluation.protocol import ANY_VISIBILITY, Task
from landprior_ros.evaluation.ranking import rank
from landprior_ros.evaluation.uncertainty import fit_error_model
from landprior_ros.fewshot.model import Model
from landprior_ros.model.card import Category, CropStage, DetectorCard
from landprior_ros.model.session import OpenModel, open_bytes
from landprior_ros.perception import boxes
from landprior_ros.perception.crop_stage import run_crops
from landprior_ros.perception.detections import Rows
from landprior_ros.perception.detector import Detector
from landprior_ros.samples import Sample
from landprior_ros.training.detector.mix import OR, MixPart

log = logging.getLogger(__name__)

MIN_SCORE = 0.1
MIN_HITS = 10  # fewer say too little about a threshold
MIN_FOR_PRECISION = 50  # likewise
MIN_HEADINGS = 5  # right ones, and reversed ones
OVERLAP = 0.5
RARE_NAMES = 0.5  # 1 would make every name count alike, and 0 every label


def calibrated_card(
    model: Model, sets: Sequence[MixPart], precision: float | None, parent: DetectorCard | None
) -> DetectorCard:
    """Where the holdout is too small, the parent's values stay, or else the defaults."""
    card = model.card
    crops = card.crops
    assert crops
    holdout = [sample for own in sets for sample in own.holdout]
    opened = open_bytes(model.to_bytes(), "the new model")
    inherited_shifts = parent.crops.name_shifts if parent and parent.crops else {}
    shifts = _name_shifts(opened, crops, holdout, inherited_shifts)
    crops = crops.model_copy(update={"name_shifts": shifts})
    card = card.model_copy(update={"crops": crops})
    detector = Detector(replace(opened, card=card), MIN_SCORE, "all")
    by_set = [with_detections(own.holdout, detector) for own in sets if own.holdout]
    inherited = parent.thresholds if parent else {}
    categories = []
    for category in card.categories:
        usual = category.model_copy(update={"threshold": inherited.get(category.name, 0.5)})
        categories.append(
            _with_threshold(usual, [_by_bank(own, card) for own in by_set], precision)
        )

    card = card.model_copy(update={"categories": tuple(categories)})
    ranked = [frame for own in by_set for frame in own]
    frames = at_thresholds(ranked, card.thresholds)
    given = [(s.labels, detector(s.image(), boxes=s.labels.xyxy)) for s in holdout]
    fallback = parent.crops if parent and parent.crops else crops
    confidences = {
        "confidence": _heading_line(ranked, card) or fallback.confidence,
        "confidence_alone": _heading_line(given, card) or fallback.confidence_alone,
    }
    placed = [
        (*frame, s.image().shape[1::-1])
        for frame, s in zip(frames, holdout, strict=True)
        if s.camera
    ]
    return card.model_copy(
        update={
            "crops": crops.model_copy(update=confidences),
            "errors": parent.errors if parent and not placed else fit_error_model(placed),
        }
    )


def _name_shifts(
    model: OpenModel, crops: CropStage, holdout: Sequence[Sample], start: Mapping[str, float]
) -> dict[str, float]:
    """Those under which the labels' names are most likely, within each one's bank."""
    names = np.array(crops.categories)
    logits = [np.zeros((0, len(names)))]
    possible = []
    for sample in holdout:
        labels = sample.labels[ANY_VISIBILITY.admits(sample.labels)]
        own = [np.isin(names, name.split(OR)) for name in labels.category]
        if rows := [row for row, choice in enumerate(own) if choice.any()]:
            logits.append(run_crops(model, sample.image(), labels.xyxy[rows], crops).name_logits)
            possible += [own[row] for row in rows]
    scores = np.concatenate(logits)
    true = np.reshape(possible, scores.shape)
    banks = np.array(crops.banks)
    in_bank = true @ (banks[:, None] == banks)
    # A rare name is worth telling, so its labels count for more.
    shares = true / np.maximum(true.sum(axis=1, keepdims=True), 1)
    weights = shares @ (shares.sum(axis=0) + 1) ** -RARE_NAMES
    weights *= len(weights) / max(weights.sum(), 1e-9)
    prior = np.array([start.get(name, 0.0) for name in crops.categories])

    def cost(shifts: Array) -> float:
        odds = np.exp(scores + shifts - scores.max(axis=1, keepdims=True)) + 1e-30
        likelihood = (odds * true).sum(axis=1) / (odds * in_bank).sum(axis=1)
        return float(-weights @ np.log(likelihood) + np.square(shifts - prior).sum() / 2)

    return dict(zip(crops.categories, minimize(cost, prior).x.round(2).tolist(), strict=True))


def _by_bank(frames: Frames, card: DetectorCard) -> Frames:
    """Names within a group share a score, so they are judged as one."""
    banks = {category.name: category.bank for category in card.categories}

    def renamed(rows: Rows) -> Rows:
        return replace(rows, category=[banks.get(n.split(OR)[0], n) for n in rows.category])

    return [(renamed(labels), renamed(found)) for labels, found in frames]


def _with_threshold(category: Category, by_set: list[Frames], precision: float | None) -> Category:
    task = Task(category.bank, OVERLAP)
    pooled = (
        rank([frame for own in by_set for frame in own], task, ANY_VISIBILITY) if by_set else None
    )
    if pooled is None or pooled.hit.sum() < MIN_HITS:
        message = "too few of %r found in the held-out scenes to choose a threshold; it is %.2f"
        log.warning(message, category.name, category.threshold)
        return category
    threshold = best_threshold(pooled.score, pooled.hit, np.ones(len(pooled.hit)), pooled.positives)
    for ranking in (rank(own, task, ANY_VISIBILITY) for own in by_set):
        if precision and ranking.hit.sum() >= MIN_FOR_PRECISION:
            threshold = max(threshold, threshold_at(precision, ranking.score, ranking.hit))
    scores = {f"AP of {category.bank} on held-out scenes (IoU {OVERLAP})": round(pooled.ap, 1)}
    return category.model_copy(update={"threshold": round(threshold, 3), "scores": scores})


def _heading_line(frames: Frames, card: DetectorCard) -> tuple[float, float] | None:
    """For the first bank, which is the recipe's first concern."""
    rows: list[tuple[float, float]] = []
    for labels, found in _by_bank(frames, card):
        truth = labels[labels.named(card.banks[0]) & ANY_VISIBILITY.admits(labels)]
        label, row = np.nonzero(boxes.iou(truth.xyxy, found.xyxy) > 0.7)
        rows += zip(
            found.heading_confidence[row], truth.alpha[label] - found.alpha[row], strict=True
        )
    confidence, turn = np.reshape([row for row in rows if np.isfinite(row).all()], (-1, 2)).T
    correct = np.cos(turn) > 0
    enough = min(correct.sum(), (~correct).sum()) >= MIN_HEADINGS
    return platt(logit(confidence), correct) if enough else None
