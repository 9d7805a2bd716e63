"""One model's results on one data set, whatever its kind: numbers, text, curves and worst cases."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.evaluation import landmarks, summary
from landprior_ros.evaluation.breakdown import at_threshold, names_given
from landprior_ros.evaluation.frames import at_thresholds
from landprior_ros.evaluation.kitti import Frames
from landprior_ros.evaluation.protocol import MODERATE, Task
from landprior_ros.evaluation.ranking import rank
from landprior_ros.perception.detections import Detections
from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.perception.locator import Locator
from landprior_ros.perception.names import canonical, category_for
from landprior_ros.samples import DONT_CARE, Sample

log = logging.getLogger(__name__)

WORST = 12
DEFAULT_THRESHOLD = 0.5  # for result files, which carry none


class Curve(NamedTuple):
    x_title: str
    y_title: str
    x: Array
    y: Array

    @classmethod
    def of_errors(cls, errors: Array, tolerance: float) -> "Curve":
        x = np.linspace(0, 5 * tolerance, 101)
        return cls(
            "normalised distance", "detection rate, %", x, 100 * (errors <= x[:, None]).mean(axis=1)
        )


class Case(NamedTuple):
    sample: Sample
    caption: str
    true_xyxy: Array
    true_xy: Array
    found: Detections
    points: Landmarks


@dataclass(frozen=True)
class Assessment:
    """Of one category."""

    numbers: dict[str, Any]
    text: str
    curve: Callable[[], Curve]
    worst: Callable[[], list[Case]]


def assess_detections(
    samples: Sequence[Sample],
    frames: Frames,
    thresholds: dict[str, float],
    only: Sequence[str] | None,
    iou: float | None,
) -> dict[str, Assessment]:
    """Categories go by the labels' names: on KITTI, `person` is assessed as `pedestrian`."""
    labelled = {canonical(name) for sample in samples for name in sample.labels.category}
    synonyms = {category_for(name): name for name in labelled} | {name: name for name in labelled}

    def as_labelled(names: Iterable[str]) -> list[str]:
        return [synonyms.get(canonical(name), name) for name in names]

    frames = [
        (labels, replace(found, category=as_labelled(found.category))) for labels, found in frames
    ]
    thresholds = dict(
        zip(map(canonical, as_labelled(thresholds)), thresholds.values(), strict=True)
    )
    wanted = _wanted(list(thresholds), as_labelled(only or ()), list(labelled))
    if lacking := sorted(labelled - {*thresholds, canonical(DONT_CARE)}):
        log.info("labelled, but not among the categories: %s", ", ".join(lacking))
    visible = summary.with_unknown_as_visible(frames)
    reported = at_thresholds(visible, thresholds)
    assessed = {}
    for name in wanted:
        task = Task.usual(name, iou)
        threshold = {"threshold": thresholds.get(name, DEFAULT_THRESHOLD)}
        numbers = summary.summarise(frames, task, [sample.scene for sample in samples])
        numbers["at_threshold"] = threshold | at_threshold(reported, name)
        numbers["reported_as"] = names_given(reported, name)
        curve = partial(_precision, visible, task)
        worst = partial(_worst_frames, samples, reported, task)
        assessed[name] = Assessment(numbers, summary.format_summary(name, numbers), curve, worst)
    return assessed


def assess_locator(
    samples: Sequence[Sample], locator: Locator, only: Sequence[str] | None
) -> dict[str, Assessment]:
    card = locator.card
    assessed = {}
    labelled = [name for s in samples for name in (*s.labels.category, *s.keypoints.category)]
    wanted = _wanted(card.names, only, labelled)
    if card.within:
        _wanted(card.within, None, labelled)
    results = landmarks.trials(samples, locator)
    for kind in card.categories:
        if canonical(kind.name) in wanted:
            trials = results[kind.name]
            numbers = landmarks.summarise(trials, kind.threshold, card.tolerance)
            errors = np.array([trial.best_error for trial in trials if len(trial.truth)])
            curve = partial(Curve.of_errors, errors, card.tolerance)
            worst = partial(_worst_trials, trials, kind.threshold)
            text = landmarks.format_summary(kind.name, numbers)
            assessed[canonical(kind.name)] = Assessment(numbers, text, curve, worst)
    return assessed


def _wanted(
    offered: Sequence[str], only: Sequence[str] | None, labelled: Sequence[str]
) -> list[str]:
    present = set(map(canonical, labelled))
    wanted = list(dict.fromkeys(map(canonical, only or offered)))
    unlabelled = [name for name in wanted if name not in present]
    if unlabelled and (only or len(unlabelled) == len(wanted)):
        raise InputError(
            f"no labels of {', '.join(unlabelled)}; the data has {', '.join(sorted(present))}"
        )
    return [name for name in wanted if name in present]


def _precision(frames: Frames, task: Task) -> Curve:
    ranking = rank(frames, task, MODERATE)
    hits = np.cumsum(ranking.hit)
    recall = hits / max(ranking.positives, 1)
    precision = hits / np.arange(1, len(hits) + 1)
    return Curve("recall of moderate objects, %", "precision, %", 100 * recall, 100 * precision)


def _worst_frames(samples: Sequence[Sample], frames: Frames, task: Task) -> list[Case]:
    """The worst of each scene come first, as one scene's frames look alike."""
    cases = []
    for sample, (labels, found) in zip(samples, frames, strict=True):
        own = found[found.named(task.category)]
        ranking = rank([(labels, own)], task, MODERATE)
        missed = ranking.positives - int(ranking.hit.sum())
        false = int((~ranking.hit).sum())
        backward = int((np.cos(ranking.alpha - ranking.true_alpha) < 0).sum())
        caption = f"{missed} missed, {false} false, {backward} reversed"
        truth = labels.xyxy[labels.named(task.category)]
        if faults := missed + false + backward:
            cases.append(
                (faults, Case(sample, caption, truth, np.zeros((0, 2)), own, Landmarks.empty()))
            )
    scenes = defaultdict(list)
    for _, case in sorted(cases, key=lambda pair: -pair[0]):
        scenes[case.sample.scene].append(case)
    return [case for turn in zip_longest(*scenes.values()) for case in turn if case][:WORST]


def _worst_trials(trials: Sequence[landmarks.Trial], threshold: float) -> list[Case]:
    def case(trial: landmarks.Trial, caption: str) -> Case:
        return Case(
            trial.sample,
            caption,
            np.zeros((0, 4)),
            trial.truth.xy,
            Detections.empty(),
            trial.found[:1],
        )

    alarms = [t for t in trials if not len(t.truth) and t.found.score.max(initial=0) >= threshold]
    alarms = sorted(alarms, key=lambda t: -t.found.score[0])[: WORST // 3]
    misses = sorted((t for t in trials if len(t.truth)), key=lambda t: -t.best_error)[
        : WORST - len(alarms)
    ]
    return [
        *(case(t, f"the best guess is {t.best_error:.2f} off") for t in misses),
        *(case(t, f"a false alarm, with score {t.found.score[0]:.2f}") for t in alarms),
    ]
