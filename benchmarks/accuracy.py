"""The figures of docs/accuracy.md that `landprior eval` does not print.

Usage: accuracy.py [MODEL]. LANDPRIOR_DATA holds kitti/, roads/, other_cameras/ and
light_switches/, and LANDPRIOR_MORE, if it is set, car_views_val/.
"""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

import landprior_ros
from landprior_ros.arrays import Array, Image
from landprior_ros.evaluation.frames import at_thresholds, with_detections
from landprior_ros.evaluation.kitti import Frames, precision_and_orientation
from landprior_ros.evaluation.protocol import ANY_VISIBILITY, MODERATE, Difficulty, Task
from landprior_ros.evaluation.ranking import Ranking, rank
from landprior_ros.io.labels.formats import read_dataset
from landprior_ros.perception import boxes
from landprior_ros.perception.detections import Detections, Rows
from landprior_ros.perception.detector import Detector
from landprior_ros.perception.image_plane import moved
from landprior_ros.perception.names import VEHICLES
from landprior_ros.samples import Labels, Sample

MIN_SCORE = 0.03
SURE = 0.9
DARK = 55  # mean grey level
LARGE = Difficulty(100, 3, 1)
PEOPLE = ("person", "rider", "cyclist")
NOISE = np.random.default_rng(0).normal(0, 10, (400, 1300, 3))
CAMERAS: dict[str, Callable[[Image], Image]] = {
    "as it is": lambda image: image,
    "0.6 of the size": lambda image: cv2.resize(image, None, None, 0.6, 0.6, cv2.INTER_AREA),
    "twice the size": lambda image: cv2.resize(image, None, fx=2, fy=2),
    "grey": lambda image: np.dstack([cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)] * 3),
    "blur of 1.5 pixels": lambda image: cv2.GaussianBlur(image, (0, 0), 1.5),
    "noise of 10 levels": lambda image: (
        (image + NOISE[: len(image), : image.shape[1]]).clip(0, 255).astype(np.uint8)
    ),
    "a quarter of the light": lambda image: image // 4,
    "JPEG quality 20": lambda image: cv2.imdecode(
        cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 20])[1], 1
    ),
}


def percent(flags: Array) -> str:
    return f"{100 * np.mean(flags):.1f}% of {len(flags)}"


def recall(ranking: Ranking) -> str:
    return percent(np.arange(ranking.positives) < ranking.hit.sum())


def as_one(frames: Frames, names: Sequence[str]) -> Frames:
    def renamed(rows: Rows) -> Rows:
        return replace(rows, category=np.where(rows.named(*names), "one", rows.category))

    return [(renamed(labels), renamed(found)) for labels, found in frames]


def pairs(frames: Frames, names: Sequence[str], level: Difficulty) -> tuple[Labels, Detections]:
    """Each label that counts, and the vehicle that overlaps it most, above 0.5, or a blank."""
    truths = []
    matched = []
    for labels, found in frames:
        truths.append(truth := labels[labels.named(*names) & level.admits(labels)])
        own = Detections.concatenate([Detections([""]), found[found.named(*VEHICLES)]])
        overlap = np.nan_to_num(boxes.iou(truth.xyxy, own.xyxy), nan=0.5)
        matched.append(own[overlap.argmax(axis=1)])
    return Labels.concatenate(truths), Detections.concatenate(matched)


def range_error(truth: Labels, found: Detections) -> str:
    ratio = np.linalg.norm(found.centre_xyz, axis=1) / np.linalg.norm(truth.centre_xyz, axis=1)
    error = 100 * (ratio[np.isfinite(ratio)] - 1)
    return f"{np.median(np.abs(error)):.1f}% (bias {np.median(error):+.1f}) on {len(error)}"


def headings(truth: Labels, found: Detections) -> str:
    known = np.isfinite(found.alpha)
    reversed_ = (np.cos(truth.alpha - found.alpha) < 0)[known]
    sure = found.heading_confidence[known] >= SURE
    return (
        f"{percent(reversed_)} reversed; {percent(sure)} sure, {percent(reversed_[sure])} reversed"
    )


def roads(samples: Sequence[Sample], ranked: Detector) -> None:
    frames = with_detections(samples, ranked)
    dark = [cv2.cvtColor(sample.image(), cv2.COLOR_BGR2GRAY).mean() < DARK for sample in samples]
    task = Task("one", 0.5)
    for title, night in (("day", False), ("night", True)):
        own = [frame for frame, is_dark in zip(frames, dark, strict=True) if is_dark == night]
        print(f"roads by {title}: AP {rank(as_one(own, VEHICLES), task, ANY_VISIBILITY).ap:.1f}")
    print(f"  people: AP {rank(as_one(frames, PEOPLE), task, ANY_VISIBILITY).ap:.1f}")

    default = at_thresholds(frames, ranked.card.thresholds)
    every, large = (rank(as_one(default, VEHICLES), task, d) for d in (ANY_VISIBILITY, LARGE))
    phantoms = 0
    for labels, found in default:
        own = found[found.named(*VEHICLES) & (boxes.heights(found.xyxy) > LARGE.min_height)]
        overlap = boxes.iou(own.xyxy, labels.xyxy[labels.named(*VEHICLES)])
        phantoms += (overlap.max(axis=1, initial=0) < 0.1).sum()
    print(f"  default: precision {percent(every.hit)}, recall {recall(every)}")
    print(f"  above 100 pixels: recall {recall(large)}, and {phantoms} on nothing")


def kitti(samples: Sequence[Sample], ranked: Detector) -> None:
    frames = with_detections(samples, ranked)
    ap, aos = precision_and_orientation(frames, Task.usual("car"), MODERATE)
    print(f"KITTI: Car AP {ap.r40:.2f}, AOS {aos.r40:.2f}")
    default = at_thresholds(frames, ranked.card.thresholds)
    ranking = rank(default, Task.usual("car", 0.5), MODERATE)
    print(f"  precision {percent(ranking.hit)}, recall {recall(ranking)}")
    for names in (["car"], ["van"], ["truck"], ["van", "truck"]):
        truth, found = pairs(default, names, MODERATE)
        named = np.char.lower(truth.category) == found.category
        print(
            f"  {'+'.join(names)}: {percent(found.category != '')} found, {percent(named)} by name"
        )

    truth, found = pairs(default, ["car"], MODERATE)
    print(f"  headings: {headings(truth, found)}\n  range: {range_error(truth, found)}")
    truth, found = pairs(default, ["car"], ANY_VISIBILITY)
    cut_off = truth.truncation > 0.15
    print(f"  range, cut off: {range_error(truth[cut_off], found[cut_off])}")
    if ranked.card.crops:
        cars = [s.labels[s.labels.named("car") & MODERATE.admits(s.labels)] for s in samples]
        given = [
            ranked(s.image(), s.camera, own.xyxy) for s, own in zip(samples, cars, strict=True)
        ]
        truth = Labels.concatenate(cars)
        found = Detections.concatenate(given)
        print(f"  given boxes: {headings(truth, found)}; range {range_error(truth, found)}")
        print(f"  given boxes: {percent(found.category == 'car')} by name")


def photos(samples: Sequence[Sample], cars: Detector) -> None:
    right = []
    for labels, found in with_detections(samples, cars):
        largest = found[np.argsort(-boxes.areas(found.xyxy))[:1]]
        right.append((np.cos(largest.alpha - labels.alpha) > 0.5).any())
    print(f"photos: the largest vehicle is within 60° in {percent(np.array(right))}")


def spoiled(samples: Sequence[Sample], ranked: Detector) -> None:
    for title, spoil in CAMERAS.items():
        frames = []
        for sample in samples:
            seen = spoil(image := sample.image())
            scale = np.divide(image.shape[1::-1], seen.shape[1::-1])
            frames.append((sample.labels, moved(ranked(seen), scale)))
        ranking = rank(frames, Task.usual("car"), MODERATE)
        print(f"| {title} | {ranking.ap:.1f} | {ranking.aos:.1f} |")


if __name__ == "__main__":
    model = sys.argv[1] if sys.argv[1:] else "cars"
    data = Path(os.environ["LANDPRIOR_DATA"])
    cars = landprior_ros.load(model)
    ranked = landprior_ros.load(model, threshold=MIN_SCORE)
    roads(
        read_dataset(data / "roads", "val"),
        landprior_ros.load(model, threshold=MIN_SCORE, categories="all"),
    )
    kitti(val := read_dataset(data / "kitti/object", "val"), ranked)
    others = with_detections(read_dataset(data / "other_cameras", "val"), cars)
    print(f"other cameras: range {range_error(*pairs(others, ['car'], ANY_VISIBILITY))}")
    print(f"  headings: {headings(*pairs(others, ['car'], ANY_VISIBILITY))}")
    rooms = with_detections(read_dataset(data / "light_switches", "val"), cars)
    print(f"a vehicle in {sum(len(found) > 0 for _, found in rooms)} of {len(rooms)} rooms")
    if more := os.environ.get("LANDPRIOR_MORE"):
        photos(read_dataset(Path(more, "car_views_val"), "val"), cars)
    spoiled(val[::3], ranked)
