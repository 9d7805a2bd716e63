"""`cars` on other cameras than KITTI's, indoors, and through a sequence. Needs LANDPRIOR_DATA."""

import os
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

import landprior_ros
from landprior_ros.arrays import Image
from landprior_ros.evaluation.protocol import MODERATE, Task
from landprior_ros.evaluation.ranking import rank
from landprior_ros.evaluation.tracks import steadiness
from landprior_ros.io.labels.formats import read_dataset
from landprior_ros.perception.image_plane import moved
from landprior_ros.perception.tracking import Tracker

EVERY = 3  # of the val frames
NOISE = np.random.default_rng(0).normal(0, 10, (400, 1300, 3))
CAMERAS: dict[str, Callable[[Image], Image]] = {
    "as it is": lambda image: image,
    "0.6 of the size": lambda image: cv2.resize(
        image, None, fx=0.6, fy=0.6, interpolation=cv2.INTER_AREA
    ),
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

if __name__ == "__main__":
    data = Path(os.environ["LANDPRIOR_DATA"])
    cars, ranked = landprior_ros.load("cars"), landprior_ros.load("cars", threshold=0.05)
    val = [(s.labels, s.image()) for s in read_dataset(data / "kitti/object", "val")[::EVERY]]
    for title, spoil in CAMERAS.items():
        results = []
        for labels, image in val:
            seen = spoil(image)
            results.append(
                (labels, moved(ranked(seen), np.divide(image.shape[1::-1], seen.shape[1::-1])))
            )
        ranking = rank(results, Task.usual("car"), MODERATE)
        print(f"| {title} | {ranking.ap:.1f} | {ranking.aos:.1f} |")

    rooms = [len(cars(s.image())) > 0 for s in read_dataset(data / "light_switches", "val")]
    print(f"a false vehicle in {sum(rooms)} of {len(rooms)} rooms")

    sequence = read_dataset(data / "kitti/tracking/training/label_02/0001.txt", "val")
    found = [cars(sample.image(), sample.camera) for sample in sequence]
    for track in (Tracker(enabled=False), Tracker()):
        pairs = enumerate(zip(sequence, found, strict=True))
        results = [(s.labels, track(own, s.image(), index / 10)) for index, (s, own) in pairs]
        print("with tracking:" if track.enabled else "without:", steadiness(results, "car"))
