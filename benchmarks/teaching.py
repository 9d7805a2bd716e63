"""`landprior teach` at its defaults on real photos, scored as a user gets it.

Usage: teaching.py [MODEL [PART…]], where a part is photos, time or training. LANDPRIOR_DATA holds
few_shot/, room_door_handles/ and kitti/.
"""

import os
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from landprior_ros.evaluation.frames import at_thresholds, with_detections
from landprior_ros.evaluation.protocol import EVERY_OBJECT, Task
from landprior_ros.evaluation.ranking import rank
from landprior_ros.fewshot.examples import shots_of
from landprior_ros.fewshot.model import Model, read_model
from landprior_ros.fewshot.teach import teach
from landprior_ros.fewshot.training_set import TrainingSet
from landprior_ros.io.labels.formats import read_dataset
from landprior_ros.perception.detector import Detector
from landprior_ros.samples import Sample

DATA = Path(os.environ["LANDPRIOR_DATA"])
TASKS = {
    "traffic cone": "few_shot/cones",
    "forklift": "few_shot/forklifts",
    "raccoon": "few_shot/raccoons",
    "speedlimit": "few_shot/speed_limits",
    "door": "room_door_handles",
}
DRAWS = 3
MIN_SCORE = 0.01

Learner = Callable[[Sequence[Sample], str], Model]


def drawn(name: str, photos: int, seed: int) -> list[Sample]:
    samples = [s for s in read_dataset(DATA / TASKS[name], "train") if s.labels.named(name).any()]
    return [samples[i] for i in np.random.default_rng(seed).permutation(len(samples))[:photos]]


def taught(base: Model, samples: Sequence[Sample], name: str) -> Model:
    training_set = TrainingSet(base, samples, [name], np.random.default_rng(0))
    return teach(training_set, {name: shots_of(samples, name)}).model


def table(learn: Learner, photos: int, draws: int) -> None:
    """AP at IoU 0.5, F1 at the model's threshold, and seconds."""
    rows = []
    for name, folder in TASKS.items():
        val = read_dataset(DATA / folder, "val")
        own = []
        for seed in range(draws if len(drawn(name, photos + 1, 0)) > photos else 1):
            started = time.perf_counter()
            model = learn(drawn(name, photos, seed), name)
            seconds = time.perf_counter() - started
            frames = with_detections(val, Detector(model.opened(), {name: MIN_SCORE}))
            ranked, default = (
                rank(found, Task(name, 0.5), EVERY_OBJECT)
                for found in (frames, at_thresholds(frames, model.card.thresholds))
            )
            f1 = 200 * default.hit.sum() / (len(default.hit) + default.positives)
            own.append((ranked.ap, f1, seconds))
        rows.append(np.mean(own, axis=0))
    cells = ("{:.1f} / {:.1f}, {:.0f} s".format(*row) for row in [*rows, np.mean(rows, axis=0)])
    print(f"| {photos} photos | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    base = read_model(sys.argv[1] if sys.argv[1:] else "cars")
    for count in (20, 5):
        table(partial(taught, base), count, DRAWS)
