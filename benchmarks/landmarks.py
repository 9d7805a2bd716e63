"""The figures of the locators that `landprior eval` does not print.

Usage: landmarks.py [MODEL…]. LANDPRIOR_DATA holds light_switches/ and car_handles/.
"""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import landprior_ros
from landprior_ros import Frame, Pipeline
from landprior_ros.io.labels.formats import read_dataset
from landprior_ros.perception import warps
from landprior_ros.perception.locator import Locator
from landprior_ros.samples import Sample

HEIGHTS = (12, 25, 60, 130, 260)  # pixels
VIEW = (640, 480)
DOORS = 0.8  # the height of a close view, in the car's


def zoomed(samples: Sequence[Sample], locator: Locator) -> None:
    """Each labelled plate, somewhere in a view in which it has that height."""
    card = locator.card
    for height in HEIGHTS:
        rng = np.random.default_rng(0)
        found = []
        for sample in samples:
            points = sample.landmarks(card.names, card.unit)
            for xy, unit in zip(points.xy, points.unit, strict=True):
                place = rng.uniform(0.35, 0.65, 2) * VIEW
                scale = height / unit
                view = warps.warped(
                    sample.image(), warps.scaling((scale, scale), place - scale * xy), VIEW
                )
                errors = np.linalg.norm(locator(view).xy - place, axis=1) / height
                found.append((errors <= card.tolerance).any())
        print(f"{height} pixels: {100 * np.mean(found):.1f}% of {len(found)} found")


def behind_the_detector(samples: Sequence[Sample], locator: Locator) -> None:
    """Through the pipeline: whole photos, and views of the doors alone."""
    pipeline = Pipeline(locator, track=False)
    rng = np.random.default_rng(0)
    whole = []
    close = []
    for sample in samples:
        image = sample.image()
        points = sample.landmarks(locator.names, locator.card.unit)
        for xy, unit in zip(points.xy, points.unit, strict=True):
            found = pipeline.process(Frame(image)).landmarks
            whole.append(np.linalg.norm(found.xy - xy, axis=1) / unit)
            scale = VIEW[1] / (DOORS * unit)
            corner = scale * xy - rng.uniform(0.3, 0.7, 2) * VIEW
            corner = corner.clip(0, scale * np.array(image.shape[1::-1]) - VIEW)
            view = warps.warped(image, warps.scaling((scale, scale), -corner), VIEW)
            found = pipeline.process(Frame(view)).landmarks
            close.append(np.linalg.norm(found.xy + corner - scale * xy, axis=1) / (scale * unit))
    for title, errors, tolerance in (("whole photos", whole, 0.02), ("doors alone", close, 0.04)):
        right = np.mean([(own <= tolerance).any() for own in errors])
        wrong = np.mean([(own > tolerance).any() for own in errors])
        print(f"{title}: {right:.1%} within {tolerance}, {wrong:.1%} elsewhere, of {len(errors)}")


if __name__ == "__main__":
    data = Path(os.environ["LANDPRIOR_DATA"])
    for model in map(landprior_ros.load, sys.argv[1:] or ["light_switches", "door_handles"]):
        if model.card.within:
            behind_the_detector(read_dataset(data / "car_handles", "val"), model)
        else:
            zoomed(read_dataset(data / "light_switches", "val"), model)
