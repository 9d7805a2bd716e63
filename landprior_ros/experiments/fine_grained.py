"""Section 4.2: one detector of vehicles against a bank of their types (tables 2 to 4)."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from landprior_ros.evaluation.kitti import Frames
from landprior_ros.evaluation.protocol import EASY, Task
from landprior_ros.evaluation.ranking import rank
from landprior_ros.evaluation.summary import PAPER_OVERLAPS, PAPER_TITLES
from landprior_ros.experiments.report import Result
from landprior_ros.experiments.runner import Setup
from landprior_ros.experiments.testbed import (
    FEATURE_TITLES,
    Classroom,
    Exam,
    called,
    model_with,
    prior_from,
    spread_over,
)
from landprior_ros.perception.detections import Rows

BASE, TYPES = "vehicle", ("car", "van", "truck")
PER_VIEW, FRAMES_A_TYPE = 10, 10
JOINT = 1e-9  # any threshold above 0 leaves an object one name


def fine_grained(setup: Setup, features: str, source: str, *methods: str) -> Iterator[Result]:
    model, train, val = model_with(setup, features), setup.split("train"), setup.split("val")
    prior = prior_from(setup, model, source, TYPES)
    classrooms = [
        Classroom(model, train, *TYPES),
        *(Classroom(model, train, name) for name in TYPES),
    ]
    frames = dict.fromkeys(
        s for name in TYPES for s in spread_over(val, [name], EASY, FRAMES_A_TYPE)
    )
    exam, title = Exam(model, list(frames)), FEATURE_TITLES[features]

    for method in methods:
        row = method if method == "none" else f"{method}, from {source}"
        for seed in range(setup.draws):
            bank = [
                room.learn(room.draw(PER_VIEW, seed), method, prior, seed) for room in classrooms
            ]
            candidates = exam.candidates(bank)
            levels = {
                "base": exam.answers(candidates, 0, [called(BASE)]),
                "types": exam.answers(candidates, 1, [called(name) for name in TYPES], JOINT),
            }
            for iou in PAPER_OVERLAPS:
                for level, answers in levels.items():
                    ranking = rank(_as_base(answers), Task(BASE, iou, ("tram", "misc")), EASY)
                    measures = {name: getattr(ranking, key) for key, name in PAPER_TITLES.items()}
                    yield Result(f"{title}: any vehicle", row, f"{level} at {iou}", measures)
            for index, name in enumerate(TYPES, start=1):
                ranking = rank(
                    exam.answers(candidates, index, [called(name)]), Task(name, 0.5), EASY
                )
                yield Result(f"{title}: each type alone", row, name, {"AP": ranking.ap})


def _as_base(frames: Frames) -> Frames:
    def renamed(objects: Rows) -> Rows:
        return replace(objects, category=np.where(objects.named(*TYPES), BASE, objects.category))

    return [(renamed(labels), renamed(found)) for labels, found in frames]
