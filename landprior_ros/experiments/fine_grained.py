"""Section 4.2: one detector of vehicles against a bank of their types (tables 2 to 4)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from landprior_ros.evaluation.protocol import EASY, Task
from landprior_ros.evaluation.ranking import rank
from landprior_ros.evaluation.summary import PAPER_OVERLAPS, PAPER_TITLES
from landprior_ros.experiments.report import TableCell
from landprior_ros.experiments.runner import Setup
from landprior_ros.experiments.testbed import (
    FEATURE_TITLES,
    FewShotPool,
    TestSet,
    evenly_sampled,
    prior_from,
)
from landprior_ros.fewshot.model import read_model
from landprior_ros.perception.detections import Rows
from landprior_ros.samples import Sample

BASE = "any vehicle"
TYPES = ("car", "van", "truck")
PER_VIEW = 10
FRAMES_A_TYPE = 10


def fine_grained(setup: Setup, features: str, source: str, *methods: str) -> Iterator[TableCell]:
    model = read_model(features, threads=1)
    train = setup.split("train")
    val = setup.split("val")
    prior = prior_from(setup, model, source, TYPES)
    pools = [
        FewShotPool(model, train, *TYPES),
        *(FewShotPool(model, train, name) for name in TYPES),
    ]
    test_set = TestSet(model, telling_frames(val))
    title = FEATURE_TITLES[features]

    for method in methods:
        row = method if method == "none" else f"{method}, from {source}"
        for seed in range(setup.draws):
            bank = [pool.learn(pool.draw(PER_VIEW, seed), method, prior, seed) for pool in pools]
            candidates = test_set.candidates(bank)
            levels = {
                "base": test_set.detections(candidates, 0, BASE),
                "types": test_set.detections(candidates, 1, *TYPES),
            }
            for iou in PAPER_OVERLAPS:
                for level, answers in levels.items():
                    frames = [(as_base(labels), as_base(found)) for labels, found in answers]
                    ranking = rank(frames, Task(BASE, iou, ("tram", "misc")), EASY)
                    measures = {name: getattr(ranking, key) for key, name in PAPER_TITLES.items()}
                    yield TableCell(f"{title}: any vehicle", row, f"{level} at {iou}", measures)
            for index, name in enumerate(TYPES, start=1):
                ranking = rank(test_set.detections(candidates, index, name), Task(name, 0.5), EASY)
                yield TableCell(f"{title}: each type alone", row, name, {"AP": ranking.ap})


def telling_frames(val: Sequence[Sample]) -> list[Sample]:
    chosen = (s for name in TYPES for s in evenly_sampled(val, [name], EASY, FRAMES_A_TYPE))
    return list(dict.fromkeys(chosen))


def as_base(objects: Rows) -> Rows:
    return replace(objects, category=np.where(objects.named(*TYPES), BASE, objects.category))
