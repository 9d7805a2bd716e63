"""`landprior teach` itself, with nothing cached or left out, scored on every val frame."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from landprior_ros.evaluation.kitti import Frames, precision_and_orientation
from landprior_ros.evaluation.protocol import MODERATE, Task
from landprior_ros.experiments.report import Result
from landprior_ros.experiments.runner import Setup
from landprior_ros.experiments.testbed import Exam, model_with
from landprior_ros.fewshot.bank_graph import MAX_CANDIDATES
from landprior_ros.fewshot.examples import draw, shots_of
from landprior_ros.fewshot.material import Material
from landprior_ros.fewshot.model import Model
from landprior_ros.fewshot.teach import teach
from landprior_ros.model.card import VIEWS
from landprior_ros.perception import boxes
from landprior_ros.samples import Sample

TWO_VIEWS = ("front", "left")


def teaching(setup: Setup, target: str) -> Iterator[Result]:
    model, train = model_with(setup, "cnn"), setup.split("train")
    model = replace(
        model,
        card=model.card.model_copy(update={"categories": model.card.categories[:1]}),
        bank=model.bank[:1],
    )
    exam = Exam(model, setup.split("val"))
    runs = (
        [("auto", VIEWS), ("auto", TWO_VIEWS)]
        if target == "car"
        else [("none", VIEWS), ("auto", VIEWS)]
    )
    for method, views in runs:
        for seed in range(setup.draws):
            taught = _one_shot(model, train, target, method, views, seed)
            candidates = exam.candidates(taught.bank, MAX_CANDIDATES)
            frames = exam.answers(candidates, 0, taught.card.categories)
            tasks = {f"{target} from {len(views)} views": Task.usual(target, 0.5)}
            if target == "van":
                tasks = {
                    "van, cars ignored": Task.usual("van"),
                    "van, cars false": Task("van", 0.5),
                    "car beside it": Task.usual("car"),
                }
                yield from _confusion(
                    exam.answers(candidates, 0, taught.card.categories, None), method
                )
            for setting, task in tasks.items():
                precision, orientation = precision_and_orientation(frames, task, MODERATE)
                yield Result(
                    "One example a view",
                    method,
                    setting,
                    {"AP": precision.r40, "AOS": orientation.r40},
                )


def _one_shot(
    model: Model, train: list[Sample], target: str, method: str, views: Collection[str], seed: int
) -> Model:
    material = Material(model, train, [target], np.random.default_rng(seed))
    shots = [
        shot for shot in draw(shots_of(train, target), 1, material.rng) if VIEWS[shot.view] in views
    ]
    return teach(material, target, shots, method)


def _confusion(frames: Frames, method: str) -> Iterator[Result]:
    for truth in ("car", "van"):
        names = []
        for labels, found in frames:
            counted = labels[labels.named(truth) & MODERATE.admits(labels)]
            overlap = np.c_[np.full(len(counted), 0.5), boxes.iou(counted.xyxy, found.xyxy)]
            names += list(np.r_[["missed"], found.category][overlap.argmax(axis=1)])
        shares = {
            name: 100 * names.count(name) / max(len(names), 1) for name in ("car", "van", "missed")
        }
        yield Result(
            "What objects are called at the default thresholds, in percent",
            method,
            f"true {truth}s",
            shares,
        )
