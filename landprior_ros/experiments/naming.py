"""Naming a car's type or model from a few photos of each, which are taught as kinds."""

from collections.abc import Iterator

import numpy as np

from landprior_ros.evaluation.frames import with_detections
from landprior_ros.experiments.report import TableCell
from landprior_ros.experiments.runner import Setup
from landprior_ros.fewshot.examples import shots_of
from landprior_ros.fewshot.model import read_model
from landprior_ros.fewshot.teach import teach
from landprior_ros.fewshot.training_set import TrainingSet
from landprior_ros.io.labels.coco import read_coco
from landprior_ros.perception import boxes
from landprior_ros.perception.detector import Detector

EVERY = "all"


def naming(setup: Setup, attribute: str, *photos: str) -> Iterator[TableCell]:
    """A car that is not found, or that keeps its parent's name, is wrong."""
    model = read_model(setup.model, threads=1)
    train, val = (read_coco(setup.data / f"{s}.json", s, attribute) for s in ("train", "val"))
    names = sorted({str(sample.labels.category[0]) for sample in train})
    truth = np.array([sample.labels.category[0] for sample in val])
    for count in photos:
        for seed in range(setup.draws if count != EVERY else 1):
            rng = np.random.default_rng(seed)
            shuffled = [train[index] for index in rng.permutation(len(train))]
            most = None if count == EVERY else int(count)
            examples = {name: shots_of(shuffled, name)[:most] for name in names}
            taught = teach(TrainingSet(model, [], [], rng), examples).model
            given = [
                [*found.category[boxes.iou(labels.xyxy[:1], found.xyxy)[0] > 0.5], ""][0]
                for labels, found in with_detections(val, Detector(taught.opened()))
            ]
            right = truth == given
            by_class = np.mean([right[truth == name].mean() for name in np.unique(truth)])
            measures = {"accuracy": 100 * right.mean(), "mean of the classes": 100 * by_class}
            yield TableCell(f"{len(names)} {attribute}s", "auto", f"k={count}", measures)
