"""A taught category's calibration and threshold, from what it found in held-out photos."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from landprior_ros.arrays import Array
from landprior_ros.evaluation.calibration import best_threshold, platt
from landprior_ros.fewshot.holdout import Outcome
from landprior_ros.model.card import Category
from landprior_ros.perception.detections import Detections, Rows
from landprior_ros.samples import Sample

# A few examples cannot justify values outside these.
THRESHOLDS = (0.15, 0.8)
SLOPES = (3.0, 8.0)
FALSE_ALARMS_A_HIT = 3  # that calibrate the scores; the easy ones would only push them down
MIN_FALSE_ALARMS = 8
# The threshold that most categories end up with, as a logit before calibration; and how many
# held-out hits that counts for.
USUAL_ON_CROPS = -0.5
USUAL_KIND = -0.7
USUAL_DENSE = 0.0
USUAL_WEIGHT = 4

Frames = Sequence[tuple[Sample, Detections]]


def judged(
    category: Category, alike: Sequence[str], frames: Frames, references: Array
) -> tuple[Category, Outcome]:
    """`references` are scores of further negatives.

    The names that are `alike` share a score, which says that an object has one of them.
    """

    def pooled(rows: Rows) -> Rows:
        return replace(rows, category=np.where(rows.named(*alike), category.name, rows.category))

    ranked = Outcome.of(
        category.name, [(replace(p, labels=pooled(p.labels)), pooled(found)) for p, found in frames]
    )
    logits = logit(np.r_[[case.score for case in ranked.hits + ranked.false_alarms], references])
    order = np.argsort(-logits, kind="stable")
    logits = logits[order].clip(-30, 30)
    hit = order < len(ranked.hits)
    line = _line(logits, hit) if category.calibration else (1.0, 0.0)
    usual = USUAL_ON_CROPS if category.calibration else USUAL_DENSE
    usual = USUAL_KIND if category.is_kind else usual
    threshold = expit(np.polyval(line, _threshold(logits, hit, ranked.examples, usual)))
    threshold = round(float(np.clip(threshold, *THRESHOLDS)), 3)

    frames = [(p, replace(f, score=expit(np.polyval(line, logit(f.score))))) for p, f in frames]
    scenes = {photo.scene for photo, _ in frames if photo.labels.named(category.name).any()}
    outcome = replace(Outcome.of(category.name, frames).above(threshold), held_out=len(scenes) > 1)
    figures = {"precision": outcome.precision, "recall": outcome.recall} if outcome.held_out else {}
    update = {
        "threshold": threshold,
        "calibration": category.calibration and line,
        "scores": {f"held-out {name}, %": round(100 * value) for name, value in figures.items()},
    }
    return category.model_copy(update=update), outcome


def _line(logits: Array, hit: Array) -> tuple[float, float]:
    if not hit.any():
        return SLOPES[0], 0.0
    used = hit | (np.cumsum(~hit) <= max(MIN_FALSE_ALARMS, FALSE_ALARMS_A_HIT * hit.sum()))
    return platt(logits[used], hit[used], slopes=SLOPES)


def _threshold(logits: Array, hit: Array, examples: int, usual: float) -> float:
    """The best F1's, drawn toward the usual one; and never with more false alarms than examples."""
    if hit.any():
        best = best_threshold(logits, hit, np.ones(len(hit)), examples)
        right = hit[logits >= best]
        usual = np.average([best, usual], weights=[right.sum() * right.mean(), USUAL_WEIGHT])
    return float(max([usual, *logits[~hit][examples:][:1]]))
