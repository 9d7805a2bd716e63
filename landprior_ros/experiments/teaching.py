"""`landprior teach` itself, with nothing cached or left out, scored on every val frame."""

from collections.abc import Collection, Iterator

import numpy as np

from landprior_ros.evaluation.breakdown import MISSED, names_given
from landprior_ros.evaluation.frames import at_thresholds, with_detections
from landprior_ros.evaluation.kitti import Frames, precision_and_orientation
from landprior_ros.evaluation.protocol import MODERATE, Task
from landprior_ros.experiments.report import TableCell
from landprior_ros.experiments.runner import Setup
from landprior_ros.experiments.testbed import model_with
from landprior_ros.fewshot.examples import draw, shots_of
from landprior_ros.fewshot.model import Model
from landprior_ros.fewshot.teach import teach
from landprior_ros.fewshot.training_set import TrainingSet
from landprior_ros.model.card import VIEWS
from landprior_ros.model.session import open_bytes
from landprior_ros.perception.detector import Detector
from landprior_ros.samples import Sample

TWO_VIEWS = ("front", "left")
MIN_SCORE = 0.05


def teaching(setup: Setup, target: str) -> Iterator[TableCell]:
    model = model_with(setup, "cnn")
    train = setup.split("train")
    val = setup.split("val")
    runs = [("auto", VIEWS), ("auto", TWO_VIEWS) if target == "car" else ("none", VIEWS)]
    for method, views in runs:
        for seed in range(setup.draws):
            taught = _one_shot(model, train, target, method, views, seed)
            opened = open_bytes(taught.to_bytes(), "the taught model", threads=1)
            frames = with_detections(val, Detector(opened, MIN_SCORE))
            tasks = {f"{target} from {len(views)} views": Task(target, 0.5)}
            if target != "car":
                tasks["car beside it"] = Task.usual("car")
                yield from _confusion(at_thresholds(frames, taught.card.thresholds), target, method)
            for setting, task in tasks.items():
                precision, orientation = precision_and_orientation(frames, task, MODERATE)
                measures = {"AP": precision.r40, "AOS": orientation.r40}
                yield TableCell("One example a view", method, setting, measures)


def _one_shot(
    model: Model, train: list[Sample], target: str, method: str, views: Collection[str], seed: int
) -> Model:
    training_set = TrainingSet(model, train, [target], np.random.default_rng(seed))
    shots = [
        shot
        for shot in draw(shots_of(train, target), 1, training_set.rng)
        if VIEWS[shot.view] in views
    ]
    return teach(training_set, target, shots, method)


def _confusion(frames: Frames, target: str, method: str) -> Iterator[TableCell]:
    for truth in ("car", target):
        names = names_given(frames, truth)
        total = max(sum(names.values()), 1)
        shares = {name: 100 * names.get(name, 0) / total for name in ("car", target, MISSED)}
        yield TableCell(
            "What objects are called at the default thresholds, in percent",
            method,
            f"true {truth}s",
            shares,
        )
