"""`landprior teach` at its defaults on real photos, scored as a user gets it.

Usage: teaching.py [MODEL [PHOTOS]]. LANDPRIOR_DATA holds few_shot/ and room_door_handles/.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np

from landprior_ros.evaluation.frames import at_thresholds, with_detections
from landprior_ros.evaluation.protocol import EVERY_OBJECT, Task
from landprior_ros.evaluation.ranking import rank
from landprior_ros.fewshot.examples import draw, shots_of
from landprior_ros.fewshot.model import read_model
from landprior_ros.fewshot.teach import teach
from landprior_ros.fewshot.training_set import TrainingSet
from landprior_ros.io.labels.formats import read_dataset
from landprior_ros.model.session import open_bytes
from landprior_ros.perception.detector import Detector

TASKS = {
    "few_shot/cones": "traffic cone",
    "few_shot/forklifts": "forklift",
    "few_shot/raccoons": "raccoon",
    "few_shot/speed_limits": "speedlimit",
    "room_door_handles": "door",
}
MIN_SCORE = 0.01

if __name__ == "__main__":
    base = read_model(sys.argv[1] if sys.argv[1:] else "cars")
    photos = int(sys.argv[2]) if sys.argv[2:] else 20
    for folder, name in TASKS.items():
        data = Path(os.environ["LANDPRIOR_DATA"], folder)
        rng = np.random.default_rng(0)
        train = [
            sample for sample in read_dataset(data, "train") if sample.labels.named(name).any()
        ]
        train = [train[index] for index in rng.permutation(len(train))[:photos]]
        started = time.perf_counter()
        model = teach(
            TrainingSet(base, train, [name], rng), name, draw(shots_of(train, name), None, rng)
        )
        seconds = time.perf_counter() - started
        taught = Detector(open_bytes(model.to_bytes(), name), {name: MIN_SCORE})
        frames = with_detections(read_dataset(data, "val"), taught)
        ranked, default = (
            rank(own, Task(name, 0.5), EVERY_OBJECT)
            for own in (frames, at_thresholds(frames, model.card.thresholds))
        )
        f1 = 200 * default.hit.sum() / (len(default.hit) + default.positives)
        print(f"| {name} | {ranked.ap:.0f} | {f1:.0f} | {seconds:.0f} s |", flush=True)
