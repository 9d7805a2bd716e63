"""A new locator's scores, thresholds and covariances, fitted on scenes that it has not seen."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from landprior_ros.arrays import Array
from landprior_ros.evaluation.calibration import platt, threshold_at
from landprior_ros.evaluation.landmarks import MISTAKEN, Trial, ellipse, trials
from landprior_ros.model.card import LandmarkCard, LandmarkCategory
from landprior_ros.model.session import OpenModel
from landprior_ros.perception.locator import Locator
from landprior_ros.samples import Sample
from landprior_ros.training.recipe import LandmarkRecipe

log = logging.getLogger(__name__)

MIN_HITS = 5
COVERED = 0.9  # the ellipse that is made to hold its share of the errors
SMOOTHING = 0.4  # logits; so that the threshold does not sit on one lucky gap between scores
EXTREME = 1e-12


def calibrated_card(
    model: OpenModel, unseen: Sequence[Sample], recipe: LandmarkRecipe, kept: LandmarkCard | None
) -> LandmarkCard:
    """A model that is partly `kept` keeps its scale of scores, and at most its threshold.

    The new scenes may be far easier than those that it knew.
    """
    locator = Locator(model, threshold=0)
    card = locator.card
    results = trials(unseen, locator)
    olds = kept.categories if kept else [None] * len(card.categories)
    pairs = zip(card.categories, olds, strict=True)
    kinds = [_calibrated(kind, old, results[kind.name], recipe) for kind, old in pairs]
    return card.model_copy(update={"categories": tuple(kinds)})


def _calibrated(
    kind: LandmarkCategory,
    old: LandmarkCategory | None,
    trials: list[Trial],
    recipe: LandmarkRecipe,
) -> LandmarkCategory:
    tolerance = recipe.tolerance
    errors = np.concatenate([[], *(t.errors.min(axis=1, initial=np.inf) for t in trials)])
    correct = errors <= MISTAKEN * tolerance
    if correct.sum() < MIN_HITS:
        log.warning("too few of %r found in the held-out scenes to calibrate it", kind.name)
        return old.model_copy(update={"scores": {}}) if old else kind
    logits = _logits(np.concatenate([t.found.score for t in trials]))
    slope, shift = old.calibration[:2] if old else platt(logits, correct)
    trials = [
        t._replace(found=replace(t.found, score=expit(slope * _logits(t.found.score) + shift)))
        for t in trials
    ]
    threshold = _threshold(trials, tolerance, recipe.false_alarm_cost)
    if recipe.precision:
        score = np.concatenate([t.found.score for t in trials])
        order = np.argsort(-score)
        hits = errors[order] <= tolerance
        threshold = max(threshold, threshold_at(recipe.precision, score[order], hits))
    threshold = min(threshold, old.threshold if old else 1)
    mahalanobis_sq = np.concatenate([t.mahalanobis_sq(threshold, tolerance) for t in trials])
    inflation = (
        np.quantile(mahalanobis_sq, COVERED, method="higher") / ellipse(COVERED)
        if len(mahalanobis_sq)
        else 1
    )
    rate = np.mean([t.best_error <= tolerance for t in trials if len(t.truth)])
    return LandmarkCategory(
        name=kind.name,
        threshold=round(threshold, 3),
        calibration=(slope, shift, float(inflation)),
        scores={f"% within {tolerance:g} on held-out scenes": round(100 * float(rate), 1)},
    )


def _logits(score: Array) -> Array:
    return logit(np.clip(score, EXTREME, 1 - EXTREME))


def _threshold(trials: Sequence[Trial], tolerance: float, alarm_cost: float) -> float:
    """The best trade of landmarks found against places with a false alarm."""
    near = [(t, t.errors <= MISTAKEN * tolerance) for t in trials]
    hits = [t.found.score[own].max(initial=0) for t, rows in near for own in rows.T]
    # Where a landmark is, a report of something else is a false alarm too; but a place that is
    # given only one report has then already paid for it with a miss.
    alarms = [
        t.found.score[~rows.any(axis=1)].max(initial=0)
        for t, rows in near
        if not len(t.truth) or len(t.found) > 1
    ]
    thresholds = np.linspace(-4, 4, 161)[:, None]
    found, raised = (
        expit((_logits(np.array(scores or [0])) - thresholds) / SMOOTHING).mean(axis=1)
        for scores in (hits, alarms)
    )
    return float(expit(thresholds[np.argmax(found - alarm_cost * raised), 0]))
