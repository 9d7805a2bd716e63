"""`landprior teach` itself on a trained model's features, scored through the users' pipeline."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from landprior_ros.evaluation.frames import at_thresholds, with_detections
from landprior_ros.evaluation.kitti import Frames, precision_and_orientation
from landprior_ros.evaluation.protocol import EASY, MODERATE, Task
from landprior_ros.evaluation.ranking import rank
from landprior_ros.evaluation.summary import PAPER_OVERLAPS
from landprior_ros.experiments.few_shot import ALL, MISSING_VIEWS, SYMMETRIC
from landprior_ros.experiments.fine_grained import BASE, PER_VIEW, TYPES, as_base, telling_frames
from landprior_ros.experiments.report import TableCell
from landprior_ros.experiments.runner import Setup
from landprior_ros.experiments.testbed import BACKGROUNDS, evenly_sampled
from landprior_ros.fewshot.examples import Shot, draw, shots_of
from landprior_ros.fewshot.model import Model, read_model
from landprior_ros.fewshot.teach import teach
from landprior_ros.fewshot.training_set import TrainingSet
from landprior_ros.model.card import VIEWS
from landprior_ros.perception.detector import Detector
from landprior_ros.samples import Sample

MIN_SCORE = 0.02
FRAMES = 50
TWO_VIEWS = "only front, left"
SETTINGS = {"k=1": (1, VIEWS), "k=5": (5, VIEWS), TWO_VIEWS: MISSING_VIEWS[TWO_VIEWS]}


def teaching(setup: Setup, target: str, method: str) -> Iterator[TableCell]:
    """One example a view, at the command's defaults, on every val frame."""
    model = read_model(setup.model, threads=1)
    train = setup.split("train")
    val = setup.split("val")
    for seed in range(setup.draws):
        training_set = TrainingSet(model, train, [target], np.random.default_rng(seed))
        shots = draw(shots_of(train, target), 1, training_set.rng)
        taught = teach(training_set, {target: shots}, method).model
        frames = with_detections(val, Detector(taught.opened(), MIN_SCORE))
        ranked, default = (
            rank(own, Task(target, 0.5), MODERATE)
            for own in (frames, at_thresholds(frames, taught.card.thresholds))
        )
        car = precision_and_orientation(frames, Task.usual("car"), MODERATE)[0]
        measures = {
            "AP": ranked.ap,
            "VP": ranked.vp,
            "recall": 100 * default.hit.sum() / max(default.positives, 1),
            "precision": 100 * default.hit.sum() / max(len(default.hit), 1),
            "Car AP": car.r40,
        }
        yield TableCell("One example a view", method, target, measures)


def priors_compared(setup: Setup, target: str) -> Iterator[TableCell]:
    """Section 4.1. No source is of the target's own category."""
    model = read_model(setup.model, threads=1)
    model = replace(model, priors=tuple(p for p in model.priors if p.category != target))
    train = setup.split("train")
    val = evenly_sampled(setup.split("val"), [target], MODERATE, FRAMES)
    pool = shots_of(train, target)
    for setting, (per_view, views) in SETTINGS.items():
        for seed in range(setup.draws):
            drawn = draw(pool, per_view, np.random.default_rng(seed))
            shots = [shot for shot in drawn if VIEWS[shot.view] in views]
            for method in (ALL if setting == TWO_VIEWS else SYMMETRIC) if shots else ():
                frames = _found(model, train, {target: shots}, method, seed, val)
                ranking = rank(frames, Task(target, 0.5), MODERATE)
                measures = {"AP": ranking.ap, "AOS": ranking.aos, "VP": ranking.vp}
                yield TableCell(target, method, setting, measures)


def types_compared(setup: Setup, *methods: str) -> Iterator[TableCell]:
    """Section 4.2."""
    model = read_model(setup.model, threads=1)
    train = setup.split("train")
    val = telling_frames(setup.split("val"))
    merged = [replace(sample, labels=as_base(sample.labels)) for sample in train]
    for level, data, names in (("base", merged, [BASE]), ("types", train, TYPES)):
        for seed in range(setup.draws):
            rng = np.random.default_rng(seed)
            examples = {name: draw(shots_of(data, name), PER_VIEW, rng) for name in names}
            for method in methods:
                frames = _found(model, data, examples, method, seed, val)
                frames = [(as_base(labels), as_base(found)) for labels, found in frames]
                for iou in PAPER_OVERLAPS:
                    ap = rank(frames, Task(BASE, iou, ("tram", "misc")), EASY).ap
                    yield TableCell(BASE, method, f"{level} at {iou}", {"AP": ap})


def _found(
    model: Model,
    train: Sequence[Sample],
    examples: Mapping[str, Sequence[Shot]],
    method: str,
    seed: int,
    val: Sequence[Sample],
) -> Frames:
    # With mirroring, a missing view would not be missing.
    rng = np.random.default_rng(seed)
    training_set = TrainingSet(model, train, [], rng, mirror=False, backgrounds=BACKGROUNDS)
    taught = teach(training_set, examples, method).model
    return with_detections(val, Detector(taught.opened(), 0, list(examples)))
