"""`landprior teach` at its defaults on real photos, scored as a user gets it.

Usage: teaching.py [MODEL [PART…]], where a part is photos, time or training. LANDPRIOR_DATA holds
few_shot/, room_door_handles/ and kitti/.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from timing import frames, milliseconds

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
STEPS = 200  # of fine-tuning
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
            found = with_detections(val, Detector(model.opened(), {name: MIN_SCORE}))
            ranked, default = (
                rank(rows, Task(name, 0.5), EVERY_OBJECT)
                for rows in (found, at_thresholds(found, model.card.thresholds))
            )
            f1 = 200 * default.hit.sum() / (len(default.hit) + default.positives)
            own.append((ranked.ap, f1, seconds))
        rows.append(np.mean(own, axis=0))
    cells = ("{:.1f} / {:.1f}, {:.0f} s".format(*row) for row in [*rows, np.mean(rows, axis=0)])
    print(f"| {photos} photos | {' | '.join(cells)} |", flush=True)


def fine_tuned(start: str, samples: Sequence[Sample], name: str) -> Model:
    """`landprior train` on the same photos, which chooses its threshold on a fifth of them."""
    from landprior_ros.training.recipe import read_recipe
    from landprior_ros.training.train import train

    changes = [f"categories=[{name}]", "groups={}", "sets=[]", "rendered_share=0", "holdout=0.2"]
    changes += [f"steps={STEPS}", "quantise=false", "any_object=false", "precision=null"]
    with tempfile.TemporaryDirectory() as folder:
        write_coco(samples, name, Path(folder, "photos"))
        out = Path(folder, "model.onnx")
        train(read_recipe(Path("cars"), changes), [Path(folder, "photos")], out, start=start)
        return read_model(out)


def write_coco(samples: Sequence[Sample], name: str, folder: Path) -> None:
    folder.mkdir()
    images = [{"id": i, "file_name": f"{'x' * i}.png"} for i in range(1, len(samples) + 1)]
    entries = []
    for image, sample in zip(images, samples, strict=True):
        cv2.imwrite(str(folder / image["file_name"]), sample.image())
        for left, top, right, bottom in sample.labels.xyxy[sample.labels.named(name)].tolist():
            box = [left, top, right - left, bottom - top]
            entries.append({"image_id": image["id"], "category_id": 1, "bbox": box})
    file = {"images": images, "annotations": entries, "categories": [{"id": 1, "name": name}]}
    (folder / "labels.json").write_text(json.dumps(file))


def frame_times(base: Model) -> None:
    """On KITTI's frames. The ten are the five tasks, each taught from two halves of its photos."""
    models = {"cars": base}
    model = base
    for index, (half, name) in enumerate(product((0, 1), TASKS)):
        photos = drawn(name, 20, 0)
        models |= {} if half else {f"with {name}": taught(base, photos, name)}
        training_set = TrainingSet(model, photos[half::2], [], np.random.default_rng(0))
        model = teach(training_set, {f"c{index}": shots_of(photos[half::2], name)}).model
    models["with ten"] = model
    kitti = read_dataset(DATA / "kitti/object", "train")
    models["with a kind"] = taught(base, kitti[::4], "tram")
    images = frames()
    detectors = {title: Detector(own.opened()) for title, own in models.items()}
    calls = {t: lambda i, own=own: own(images[i % len(images)]) for t, own in detectors.items()}
    times = milliseconds(calls, 44)
    print(*(f"{title}: {time / times['cars']:.2f}×" for title, time in times.items()), sep="\n")


if __name__ == "__main__":
    start, *parts = sys.argv[1:] or ["cars"]
    for part in parts or ["photos", "time"]:
        for count in (20, 5) if part != "time" else ():
            if part == "training":
                table(partial(fine_tuned, start), count, 1)
            else:
                table(partial(taught, read_model(start)), count, DRAWS)
        if part == "time":
            frame_times(read_model(start))
